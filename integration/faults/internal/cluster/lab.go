package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/network"
)

// restarted is what systemd logs when a node has ended and nobody stopped it.
const restarted = "Scheduled restart job"

// LabConfig says which lab to use.
type LabConfig struct {
	Scripts string // the folder of lab.sh, in a checkout whose lab is up
	Scratch string
	LogDir  string
	Crashed func(n history.Node, how string)
}

// lab is the machines of a running lab, with the nodes that it has installed. All goes through its lab.sh.
type lab struct {
	LabConfig
	sshConfig string // empty in the namespace lab, which needs no ssh
	hosts     [history.Nodes]string
	oldLog    [history.Nodes]int // the length of each log before this run
}

// OfLab takes over the main cluster of a lab that is up. It opens no connection until it has found each machine.
func OfLab(ctx context.Context, config LabConfig) (*Cluster, error) {
	l := &lab{LabConfig: config}
	if err := l.findMachines(ctx); err != nil {
		return nil, err
	}
	for _, n := range history.All() {
		log, err := l.Log(n)
		if err != nil {
			return nil, fmt.Errorf("the lab is not up: %w", err)
		}
		l.oldLog[n] = len(log)
	}
	password, err := l.on(0, "", "run", "head", "-n", "1", "/etc/sluice/password")
	if err != nil {
		return nil, err
	}
	return &Cluster{Machines: l, Network: l, password: string(bytes.TrimSpace(password))}, l.mend()
}

func (l *lab) findMachines(ctx context.Context) error {
	listed, err := output(ctx, "", []string{filepath.Join(l.Scripts, "nodes.sh")})
	if err != nil {
		return fmt.Errorf("cannot list the lab's machines; run this in the checkout's top folder: %w", err)
	}
	var hosts []string
	for line := range strings.Lines(string(listed)) {
		if fields := strings.Fields(line); fields[1] == "node" {
			hosts = append(hosts, fields[2])
		}
	}
	if len(hosts) != history.Nodes {
		return fmt.Errorf("the lab has %d nodes; export LAB_NODES=%d, and bring it up with that", len(hosts), history.Nodes)
	}
	copy(l.hosts[:], hosts)
	if os.Getenv("LAB_NETNS") != "" {
		return nil
	}
	settings, err := output(ctx, "", []string{"vagrant", "ssh-config"})
	if err != nil {
		return fmt.Errorf("the lab is not up; run `vagrant up`: %w", err)
	}
	l.sshConfig = filepath.Join(l.Scratch, "ssh")
	return os.WriteFile(l.sshConfig, settings, 0o600)
}

func (l *lab) words(n history.Node, verb string, args ...string) []string {
	return slices.Concat([]string{"env", "LAB_SSH_CONFIG=" + l.sshConfig, filepath.Join(l.Scripts, "lab.sh"), verb, n.String()}, args)
}

// on has no context, so that the lab can be mended after an interrupt.
func (l *lab) on(n history.Node, input, verb string, args ...string) ([]byte, error) {
	out, err := output(context.Background(), input, l.words(n, verb, args...))
	if err != nil {
		return nil, fmt.Errorf("lab.sh %s %v: %w", verb, n, err)
	}
	return out, nil
}

func (l *lab) do(n history.Node, verb string, args ...string) error {
	_, err := l.on(n, "", verb, args...)
	return err
}

func (l *lab) Start(n history.Node) error { return l.do(n, "start") }

func (l *lab) Signal(n history.Node, signal syscall.Signal) error {
	return l.do(n, "signal", unix.SignalName(signal)) // the numbers differ between systems
}

func (l *lab) Stop(n history.Node, signal syscall.Signal) error {
	if signal == syscall.SIGKILL {
		return l.do(n, "kill")
	}
	return l.do(n, "stop")
}

func (l *lab) Wipe(n history.Node) error { return l.do(n, "wipe") }

func (l *lab) Log(n history.Node) ([]byte, error) {
	log, err := l.on(n, "", "log")
	return log[min(l.oldLog[n], len(log)):], err
}

func (l *lab) CommandLine(n history.Node, args []string) []string {
	return l.words(n, "sluice", args...)
}

func (l *lab) Dial(ctx context.Context, n history.Node) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp4", net.JoinHostPort(l.hosts[n], strconv.Itoa(network.ClientPort)))
}

func (l *lab) Set(f network.Faults) error {
	return network.OnEveryNode(func(n history.Node) error {
		_, err := l.on(n, f.Rules(n, func(peer history.Node) string { return l.hosts[peer] }), "run", "nft", "-f", "-")
		return err
	})
}

// mend ends every fault, also of an earlier run that was killed.
func (l *lab) mend() error {
	return errors.Join(l.Set(network.Faults{}), network.OnEveryNode(func(n history.Node) error {
		return errors.Join(l.Signal(n, syscall.SIGCONT), l.Start(n))
	}))
}

// Close leaves the lab running and whole. It saves the logs, and finds in them any crash that systemd has covered up.
func (l *lab) Close() error {
	err := l.mend()
	for _, n := range history.All() {
		log, logErr := l.Log(n)
		err = errors.Join(err, logErr, os.WriteFile(logPath(l.LogDir, n), log, 0o644))
		if bytes.Contains(log, []byte(restarted)) {
			l.Crashed(n, "the process ended by itself; see "+logPath(l.LogDir, n))
		}
	}
	return err
}
