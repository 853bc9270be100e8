package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const patience = 2 * time.Minute

// server is a contestant's process, with a directory of its own.
type server struct {
	*redis.Client
	cmd  *exec.Cmd
	port string
	dir  string
	addr string // of Sluice's cluster port
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(l.Addr().String())
	return port, errors.Join(err, l.Close())
}

// start runs a program, with {port} and {dir} filled in, and waits until it listens.
func start(ctx context.Context, program string, args ...string) (_ *server, err error) {
	s := new(server)
	if s.port, err = freePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "sluice-bench"); err != nil {
		return nil, err
	}
	s.cmd = exec.CommandContext(ctx, program)
	for _, arg := range args {
		s.cmd.Args = append(s.cmd.Args, strings.NewReplacer("{port}", s.port, "{dir}", s.dir).Replace(arg))
	}
	s.Client = redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + s.port, ReadTimeout: patience})
	output, err := os.Create(filepath.Join(s.dir, "output"))
	if err == nil {
		s.cmd.Stdout, s.cmd.Stderr = output, output
		err = errors.Join(s.cmd.Start(), output.Close())
	}
	if err == nil {
		err = poll(ctx, func() error {
			conn, err := net.Dial("tcp", s.Options().Addr)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	if err != nil {
		defer s.stop()
		return nil, fmt.Errorf("start %s: %w\n%s", program, err, s.output())
	}
	return s, nil
}

func (b *bench) startValkey(ctx context.Context) (*server, error) {
	return start(ctx, b.valkey, "--bind", "127.0.0.1", "--port", "{port}", "--dir", "{dir}", "--appendonly", "yes", "--save", "")
}

func (b *bench) startSluice(ctx context.Context, flags ...string) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	s, err := start(ctx, b.sluice, append([]string{"--port", "{port}", "--addr", "127.0.0.1:" + port}, flags...)...)
	if err == nil {
		s.addr = "127.0.0.1:" + port
	}
	return s, err
}

func (s *server) output() string {
	b, _ := os.ReadFile(filepath.Join(s.dir, "output"))
	return string(b)
}

func (s *server) stop() {
	_ = s.Close()
	if s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
	_ = os.RemoveAll(s.dir)
}

func poll(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// load runs redis-benchmark, and returns requests a second and the 99th percentile in milliseconds.
func (s *server) load(ctx context.Context, args ...string) (rate, p99 float64, err error) {
	out, err := exec.CommandContext(ctx, "redis-benchmark", append([]string{"-h", "127.0.0.1", "-p", s.port, "--csv"}, args...)...).Output()
	if err != nil {
		return 0, 0, fmt.Errorf("redis-benchmark (Debian's redis-tools): %w\n%s", err, out)
	}
	rows, err := csv.NewReader(strings.NewReader(string(out))).ReadAll()
	if err != nil || len(rows) != 2 || len(rows[1]) < 7 {
		return 0, 0, fmt.Errorf("redis-benchmark printed %q", out)
	}
	rate, rateErr := strconv.ParseFloat(rows[1][1], 64)
	p99, err = strconv.ParseFloat(rows[1][6], 64)
	return rate, p99, errors.Join(rateErr, err)
}
