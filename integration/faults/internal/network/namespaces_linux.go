package network

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

const toolTimeout = 30 * time.Second

// namespaces puts each node in one, and the bridge in another. The host gets no
// interface, address or rule, so runs cannot collide and no packet can leave.
type namespaces struct {
	prefix string
	made   []string
	faults Faults
}

func namespacesLack() string {
	if os.Geteuid() != 0 {
		return "root"
	}
	for _, name := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(name); err != nil {
			return "iproute2 and nftables"
		}
	}
	return ""
}

func openNamespaces() (Network, error) {
	s := &namespaces{prefix: "sluice-faults-" + strings.ToLower(rand.Text()[:8]) + "-"}
	if err := s.wire(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *namespaces) wire() error {
	hub := s.prefix + "hub"
	if err := s.add(hub, "link add br0 up type bridge\n"); err != nil {
		return err
	}
	for _, n := range history.Everywhere() {
		err := s.add(s.name(n), fmt.Sprintf(
			"link add eth0 type veth peer name %v netns %s\naddr add %s/24 dev eth0\nlink set eth0 up\nlink set lo up\n", n, hub, host(n)))
		if err == nil {
			err = tool("", "ip", "-n", hub, "link", "set", n.String(), "master", "br0", "up")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *namespaces) add(name, setup string) error {
	if err := tool("", "ip", "netns", "add", name); err != nil {
		return err
	}
	s.made = append(s.made, name)
	return tool(setup, "ip", "-n", name, "-batch", "-")
}

func (s *namespaces) name(n history.Node) string { return s.prefix + n.String() }

func host(n history.Node) string { return fmt.Sprintf("10.97.20.%d", int(n)+1) }

func (s *namespaces) Place(n history.Node) Place {
	return Place{[]string{"ip", "netns", "exec", s.name(n)}, host(n), ClientPort, fmt.Sprintf("%s:%d", host(n), clusterPort)}
}

func (*namespaces) Started(history.Node, int) {}

// Dial opens the socket inside n's namespace, where it then stays.
func (s *namespaces) Dial(ctx context.Context, n history.Node) (net.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(home) }()
	away, err := unix.Open("/run/netns/"+s.name(n), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(away) }()
	if err := unix.Setns(away, unix.CLONE_NEWNET); err != nil {
		return nil, err
	}
	defer func() {
		if err := unix.Setns(home, unix.CLONE_NEWNET); err != nil {
			panic(fmt.Errorf("a thread is stranded in %s: %w", s.name(n), err))
		}
	}()
	return new(net.Dialer).DialContext(ctx, "tcp4", fmt.Sprintf("%s:%d", host(n), ClientPort))
}

func (s *namespaces) Set(f Faults) error {
	before := s.faults
	s.faults = f
	return OnEveryNode(func(n history.Node) error {
		if rules := f.Rules(n, host); rules != before.Rules(n, host) {
			return tool(rules, "ip", "netns", "exec", s.name(n), "nft", "-f", "-")
		}
		return nil
	})
}

func (s *namespaces) Close() (err error) {
	for _, name := range s.made {
		err = errors.Join(err, tool("", "ip", "netns", "delete", name))
	}
	return err
}

// tool has a deadline and a process group of its own, so that it also works after an interrupt.
func tool(input string, words ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), toolTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin, cmd.SysProcAttr = strings.NewReader(input), &unix.SysProcAttr{Setpgid: true}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(words, " "), err, out)
	}
	return nil
}
