package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

const patience = 10 * time.Minute

// server is a contestant's process, with a directory and two ports of its own.
type server struct {
	*redis.Client
	args        []string
	cmd         *exec.Cmd
	began       time.Time // of the process
	port, other string
	dir         string
}

// servers is one contestant's processes. Clients use the first.
type servers []*server

func (all servers) stop() {
	for _, s := range all {
		s.kill()
		_ = os.RemoveAll(s.dir)
	}
}

func freePorts() (ports [2]string, err error) {
	for i := range ports {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return ports, err
		}
		defer func() { _ = l.Close() }()
		_, ports[i], _ = net.SplitHostPort(l.Addr().String())
	}
	return ports, nil
}

// add runs one more program, with {port}, {other} and {dir} filled in, and waits until it listens.
func (all *servers) add(ctx context.Context, args ...string) error {
	ports, err := freePorts()
	if err != nil {
		return err
	}
	s := &server{port: ports[0], other: ports[1]}
	s.dir, err = os.MkdirTemp("", "sluice-bench")
	if err != nil {
		return err
	}
	for _, arg := range args {
		s.args = append(s.args, strings.NewReplacer("{port}", s.port, "{other}", s.other, "{dir}", s.dir).Replace(arg))
	}
	*all = append(*all, s)
	return s.launch(ctx)
}

func (s *server) launch(ctx context.Context) error {
	s.Client = redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + s.port, ReadTimeout: patience, MaxRetries: -1, DisableIdentity: true, Protocol: 2})
	output, err := os.Create(filepath.Join(s.dir, "output"))
	if err != nil {
		return err
	}
	s.cmd, s.began = exec.CommandContext(ctx, s.args[0], s.args[1:]...), time.Now()
	s.cmd.Stdout, s.cmd.Stderr, s.cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(s.cmd.Start(), output.Close()); err != nil {
		return fmt.Errorf("%w; docs/reference/performance.md says how to install it", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err = poll(ctx, func() error {
		conn, err := net.Dial("tcp", s.Options().Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		return fmt.Errorf("start %s: %w\n%s", s.args[0], err, s.output())
	}
	return nil
}

// kill ends the process with any child that it has forked.
func (s *server) kill() {
	if s.Client != nil {
		_ = s.Close()
	}
	if s.cmd != nil && s.cmd.Process != nil && s.cmd.ProcessState == nil {
		_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL)
		_ = s.cmd.Wait()
	}
}

func (s *server) output() string {
	b, _ := os.ReadFile(filepath.Join(s.dir, "output"))
	return string(b)
}

// info returns one number from INFO, or zero.
func (s *server) info(ctx context.Context, field string) float64 {
	_, rest, _ := strings.Cut(s.Info(ctx).Val(), "\n"+field+":")
	text, _, _ := strings.Cut(rest, "\r")
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

// isSluice tells Sluice from its peers, none of which has goroutines.
func (s *server) isSluice(ctx context.Context) bool { return s.info(ctx, "goroutines") > 0 }

// memory is the megabytes of resident memory that no file backs.
func (s *server) memory() float64 { return anonymousMemory(s.cmd.Process.Pid) }

func anonymousMemory(pid int) (megabytes float64) {
	return procBytes(fmt.Sprintf("/proc/%d/status", pid), "RssAnon") / 1e6
}

// disk is the megabytes in the server's folder.
func (s *server) disk() float64 { return s.diskOf(func(string) bool { return true }) }

// diskOf is disk for some of the files.
func (s *server) diskOf(counts func(path string) bool) (megabytes float64) {
	_ = filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, _ error) error {
		var st syscall.Stat_t
		if counts(path) && syscall.Stat(path, &st) == nil { // files go meanwhile
			megabytes += float64(st.Blocks) * 512 / 1e6
		}
		return nil
	})
	return megabytes
}

// poll looks often at first, and then each time a hundredth of the wait has passed.
func poll(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Since(began)/100 + 200*time.Microsecond):
		}
	}
}

func milliseconds(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }
