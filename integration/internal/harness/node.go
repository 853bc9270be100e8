package harness

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Disk is a flag that gives a node the data directory Node.Dir.
const Disk = "--disk-dir={dir}"

// Node is one node across its restarts. A change to a field counts from the next Start.
type Node struct {
	*Process // the current or last run

	Name        string
	Port        int
	ClusterPort int
	Dir         string   // used if Flags has Disk
	Seeds       []string // as Addr gives them
	Flags       []string // follow the harness's own, and so override them
	Env         []string
	Wrapper     []string // a command that ends by executing its arguments, which are the node's
	Program     string   // another build of sluice to run; empty means the one under test

	// How the harness logs in.
	User, Password string
	TLS            *tls.Config

	t      testing.TB
	client *redis.Client
}

// NewNode reserves a node's ports and directory, but does not start it.
func NewNode(t testing.TB, name string, flags ...string) *Node {
	t.Helper()
	port := FreePorts(t, 2)
	return &Node{t: t, Name: name, Port: port, ClusterPort: port + 1, Dir: filepath.Join(t.TempDir(), name), Flags: slices.Clone(flags)}
}

// Start starts a lone node named a.
func Start(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := NewNode(t, "a", flags...)
	n.Start()
	return n
}

// Addr returns the cluster address, host:port:name.
func (n *Node) Addr() string { return fmt.Sprintf("127.0.0.1:%d:%s", n.ClusterPort, n.Name) }

// ClientAddr returns the client port's host:port.
func (n *Node) ClientAddr() string { return fmt.Sprintf("127.0.0.1:%d", n.Port) }

// Launch starts the process and does not wait, as for a start that should fail.
func (n *Node) Launch() *Process {
	n.t.Helper()
	args := []string{"node", "start", "--port", strconv.Itoa(n.Port), "--addr", n.Addr(), "--heartbeat-time", "0.1"}
	if len(n.Seeds) > 0 {
		args = append(args, "--seed-addrs", strings.Join(n.Seeds, ","))
	}
	for _, flag := range n.Flags {
		args = append(args, strings.ReplaceAll(flag, "{dir}", n.Dir))
	}
	cmd := CommandOf(cmp.Or(n.Program, underTest), args...)
	// A busy machine should start no election. It is a variable because release 0.1 would refuse the flag.
	cmd.Env = append(append(cmd.Env, "SLUICE_ELECTION_TIME=1"), n.Env...)
	if len(n.Wrapper) > 0 {
		cmd.Path, cmd.Args = Tool(n.t, n.Wrapper[0]), slices.Concat(n.Wrapper, cmd.Args)
	}
	n.Process, n.client = Launch(n.t, cmd), n.NewClient(func(*redis.Options) {})
	return n.Process
}

// Start starts the node and waits for its ready lines. It may not have joined yet.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	n.AwaitOutput("server listener ready on port")
	n.AwaitOutput("cluster listener ready with address")
}

// Stop sends SIGTERM, and fails the test unless the node exits with status 0.
func (n *Node) Stop() {
	n.t.Helper()
	n.Signal(syscall.SIGTERM)
	if code := n.Wait().Code; code != 0 {
		n.t.Fatalf("%s exited with status %d", n.Name, code)
	}
}

// Restart stops the node if it is running, and starts it again.
func (n *Node) Restart() {
	n.t.Helper()
	if n.Running() {
		n.Stop()
	}
	n.Start()
}

// RestartWith is Restart with other flags in place of the present ones.
func (n *Node) RestartWith(flags ...string) {
	n.t.Helper()
	n.Flags = flags
	n.Restart()
}
