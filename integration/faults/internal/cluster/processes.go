package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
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

// Processes is nodes that the rig runs itself, on this machine.
type Processes struct {
	Config
	processes [history.Places]*process
}

type process struct {
	*os.Process
	doomed atomic.Bool // the rig has told it to end
	exited chan struct{}
}

// OfProcesses prepares a cluster on this machine, and starts nothing.
func OfProcesses(config Config) (*Cluster, error) {
	c, password := &Processes{Config: config}, rand.Text()
	err := errors.Join(
		os.Mkdir(c.BackupRoot(), 0o700),
		os.WriteFile(c.PasswordFile(), []byte(password+"\n"), 0o600),
		os.WriteFile(filepath.Join(c.Scratch, "secret"), []byte(rand.Text()+rand.Text()+"\n"), 0o600))
	for _, n := range history.Everywhere() {
		err = errors.Join(err, c.SetClock(n, 0), os.WriteFile(c.logPath(n), nil, 0o644))
	}
	return &Cluster{Machines: c, Network: config.Network, Local: c, password: password}, err
}

func (c *Processes) dir(n history.Node) string { return filepath.Join(c.Scratch, n.String()) }

func (c *Processes) logPath(n history.Node) string { return logPath(c.LogDir, n) }

// URL is where n's clients connect, from inside the network.
func (c *Processes) URL(n history.Node) string {
	at := c.Network.Place(n)
	return "redis://" + net.JoinHostPort(at.Host, strconv.Itoa(at.ClientPort))
}

// PasswordFile holds the password of every node.
func (c *Processes) PasswordFile() string { return filepath.Join(c.Scratch, "password") }

// BackupRoot is the --backup-root of every node.
func (c *Processes) BackupRoot() string { return filepath.Join(c.Scratch, "backups") }

// CommandLine implements Machines.
func (c *Processes) CommandLine(n history.Node, args []string) []string {
	return slices.Concat(c.Network.Place(n).Wrapper, []string{c.Binary}, args, []string{"--url", c.URL(n), "--password-file", c.PasswordFile()})
}

func (c *Processes) command(n history.Node, extra []string) *exec.Cmd {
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

// Start implements Machines.
func (c *Processes) Start(n history.Node) error { return c.StartWith(n) }

// StartWith is Start with more flags.
func (c *Processes) StartWith(n history.Node, extra ...string) error {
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
func (c *Processes) Running(n history.Node) bool {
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

// Signal implements Machines.
func (c *Processes) Signal(n history.Node, signal syscall.Signal) error {
	return c.processes[n].Signal(signal)
}

// Stop implements Machines.
func (c *Processes) Stop(n history.Node, signal syscall.Signal) error {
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

// Wipe implements Machines.
func (c *Processes) Wipe(n history.Node) error { return os.RemoveAll(c.dir(n)) }

func (c *Processes) disk(n history.Node) build.Disk { return build.Disk{Files: c.dir(n)} }

// FailDisk makes writes and syncs fail in one folder of n's data directory, or in all for "".
func (c *Processes) FailDisk(n history.Node, folder string) error {
	return c.disk(n).Fail(filepath.Join(c.dir(n), folder))
}

// MendDisk ends what FailDisk began.
func (c *Processes) MendDisk(n history.Node) error { return c.disk(n).Mend() }

// LosePower takes unsynced pages from the data of a node that was killed, and returns how many bytes were at stake.
func (c *Processes) LosePower(n history.Node, random *mathrand.Rand) (int64, error) {
	return c.disk(n).LosePower(filepath.Join(c.dir(n), "data"), random)
}

// SetClock puts n's wall clock that far from the true time. It outlasts restarts.
func (c *Processes) SetClock(n history.Node, offset time.Duration) error {
	return build.SetClock(c.dir(n)+".clock", offset)
}

// Log implements Machines.
func (c *Processes) Log(n history.Node) ([]byte, error) { return os.ReadFile(c.logPath(n)) }

// SyncsAlways reports whether n syncs its log before each reply.
func SyncsAlways(n history.Node) bool { return slices.Contains(tuning[n], "--fsync=always") }

// Close kills every node.
func (c *Processes) Close() (err error) {
	for _, n := range history.Everywhere() {
		err = errors.Join(err, c.Stop(n, syscall.SIGKILL))
	}
	return err
}
