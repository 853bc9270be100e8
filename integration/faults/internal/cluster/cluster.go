// Package cluster runs the five processes under test, and opens clients of
// them. It may import build, history and network, and of the product node/admin.
package cluster

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/build"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/network"
)

// Patience bounds each wait for the cluster. It is far more than any should take.
const Patience = 90 * time.Second

// Logs this short force state transfers after a few seconds apart, and caches
// this small force evictions.
var tuning = [history.Places][]string{
	{"--cache-size=16KiB", "--log-retention=16KiB"},
	{"--cache-size=32KiB", "--log-retention=16KiB"},
	{"--cache-size=64KiB", "--log-retention=16KiB"},
	{"--cache-size=16MiB", "--log-retention=16KiB", "--fsync=always"},
	{"--cache-size=16MiB", "--log-retention=128KiB"},
	history.Standby: {"--cache-size=64KiB", "--log-retention=16KiB"},
}

// Config says what to run, and where.
type Config struct {
	Binary  string
	Scratch string // for data directories and secrets
	LogDir  string
	Network network.Network
	Crashed func(n history.Node, how string) // a process ended by itself, or badly
}

// Cluster is the nodes. Its processes are driven by one goroutine at a time.
type Cluster struct {
	Config
	password  string
	processes [history.Places]*process
}

type process struct {
	*os.Process
	doomed atomic.Bool // the rig has told it to end
	exited chan struct{}
}

// New prepares a cluster, and starts nothing.
func New(config Config) (*Cluster, error) {
	c := &Cluster{Config: config, password: rand.Text()}
	err := errors.Join(
		os.Mkdir(c.BackupRoot(), 0o700),
		os.WriteFile(c.PasswordFile(), []byte(c.password+"\n"), 0o600),
		os.WriteFile(filepath.Join(c.Scratch, "secret"), []byte(rand.Text()+rand.Text()+"\n"), 0o600))
	for _, n := range history.Everywhere() {
		err = errors.Join(err, c.SetClock(n, 0), os.WriteFile(c.logPath(n), nil, 0o644))
	}
	return c, err
}

func (c *Cluster) dir(n history.Node) string { return filepath.Join(c.Scratch, n.String()) }

func (c *Cluster) logPath(n history.Node) string { return filepath.Join(c.LogDir, n.String()+".log") }

func (c *Cluster) command(n history.Node, extra []string) *exec.Cmd {
	var seeds []string
	for _, peer := range history.All() {
		if n < history.Nodes {
			seeds = append(seeds, c.Network.Place(peer).Advertised)
		}
	}
	at := c.Network.Place(n)
	words := slices.Concat(at.Wrapper, []string{
		c.Binary, "node", "start", "--bind", at.Host, "--port", strconv.Itoa(at.ClientPort),
		"--cluster-bind", at.Host, "--addr", at.Advertised + ":" + n.String(), "--seed-addrs", strings.Join(seeds, ","),
		"--password-file", c.PasswordFile(), "--admin-password-file", c.PasswordFile(),
		"--backup-root", c.BackupRoot(), "--cluster-secret-file", filepath.Join(c.Scratch, "secret"),
		"--disk-dir", c.dir(n), "--min-free-disk=16MiB", "--heartbeat-time=0.25", "--allow-flush", "--allow-forget", "--forget-interval=0",
	}, tuning[n], extra)
	cmd := exec.Command(words[0], words[1:]...) //nolint:noctx // Close ends it
	cmd.Env, cmd.SysProcAttr = append(environment(), build.ClockVariable+"="+c.dir(n)+".clock", build.DiskVariable+"="+c.disk(n).Files), childAttributes()
	return cmd
}

func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLUICE_") })
}

// Start starts n with any extra flags, and does not wait for it.
func (c *Cluster) Start(n history.Node, extra ...string) error {
	log, err := os.OpenFile(c.logPath(n), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // the child has its own copy
	cmd := c.command(n, extra)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{Process: cmd.Process, exited: make(chan struct{})}
	c.processes[n] = p
	c.Network.Started(n, p.Pid)
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
		if !p.doomed.Load() || cmd.ProcessState.ExitCode() > 0 {
			c.Crashed(n, fmt.Sprintf("the process ended with %v; see %s", cmd.ProcessState, c.logPath(n)))
		}
	}()
	return nil
}

// Running reports whether n has a process, paused or not.
func (c *Cluster) Running(n history.Node) bool {
	if c.processes[n] == nil {
		return false
	}
	select {
	case <-c.processes[n].exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal that does not end n.
func (c *Cluster) Signal(n history.Node, signal syscall.Signal) error {
	return c.processes[n].Signal(signal)
}

// Stop ends n with a signal, and waits until it has gone.
func (c *Cluster) Stop(n history.Node, signal syscall.Signal) error {
	if !c.Running(n) {
		return nil
	}
	p := c.processes[n]
	p.doomed.Store(true)
	_ = p.Signal(signal) // it may have just gone
	select {
	case <-p.exited:
		return nil
	case <-time.After(Patience):
		return fmt.Errorf("%v is still running %v after signal %d", n, Patience, signal)
	}
}

// Wipe deletes the disk of a stopped node.
func (c *Cluster) Wipe(n history.Node) error { return os.RemoveAll(c.dir(n)) }

func (c *Cluster) disk(n history.Node) build.Disk { return build.Disk{Files: c.dir(n)} }

// FailDisk makes writes and syncs fail in one folder of n's data directory, or in all for "".
func (c *Cluster) FailDisk(n history.Node, folder string) error {
	return c.disk(n).Fail(filepath.Join(c.dir(n), folder))
}

// MendDisk ends what FailDisk began.
func (c *Cluster) MendDisk(n history.Node) error { return c.disk(n).Mend() }

// LosePower takes unsynced pages from the data of a node that was killed, and returns how many bytes were at stake.
func (c *Cluster) LosePower(n history.Node, random *mathrand.Rand) (int64, error) {
	return c.disk(n).LosePower(filepath.Join(c.dir(n), "data"), random)
}

// SetClock puts n's wall clock that far from the true time. It outlasts restarts.
func (c *Cluster) SetClock(n history.Node, offset time.Duration) error {
	return build.SetClock(c.dir(n)+".clock", offset)
}

// Logged counts how often the five nodes have logged a text.
func (c *Cluster) Logged(text string) (count int) {
	for _, n := range history.All() {
		log, _ := os.ReadFile(c.logPath(n)) // New has made the file
		count += bytes.Count(log, []byte(text))
	}
	return count
}

// SyncsAlways reports whether n syncs its log before each reply.
func SyncsAlways(n history.Node) bool { return slices.Contains(tuning[n], "--fsync=always") }

// Close kills every node.
func (c *Cluster) Close() (err error) {
	for _, n := range history.Everywhere() {
		err = errors.Join(err, c.Stop(n, syscall.SIGKILL))
	}
	return err
}
