package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeData is a data plane that only counts.
type fakeData struct {
	mu         sync.Mutex
	epoch      uint64
	keys       int64
	broken     error
	handedOver bool
	slow       sync.RWMutex // held to keep Advance waiting
}

func (d *fakeData) with(edit func(*fakeData)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit(d)
}

func (d *fakeData) Epoch() (epoch uint64) {
	d.with(func(d *fakeData) { epoch = d.epoch })
	return epoch
}

func (d *fakeData) ClientKeys() int64 { return d.Keys() }

func (*fakeData) HoldsImages() bool { return false }

func (d *fakeData) Keys() (keys int64) {
	d.with(func(d *fakeData) { keys = d.keys })
	return keys
}

func (d *fakeData) put(keys int64) { d.with(func(d *fakeData) { d.keys = keys }) }

func (d *fakeData) Advance(epoch uint64, _ raftfsm.Beginning, onlyIfEmpty bool) (bool, error) {
	d.slow.RLock()
	defer d.slow.RUnlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case epoch <= d.epoch:
		return true, nil
	case d.broken != nil || (onlyIfEmpty && d.keys > 0):
		return false, d.broken
	}
	d.epoch, d.keys = epoch, 0
	return true, nil
}

func (d *fakeData) Discard(epoch uint64) (ok bool, err error) {
	d.with(func(d *fakeData) {
		ok = d.keys == 0
		if ok {
			d.epoch = epoch
		}
	})
	return ok, nil
}

func (*fakeData) Level() raftfsm.Level { return raftfsm.Level1 }

func (*fakeData) RaiseLevel(raftfsm.Level) error { return nil }

func (d *fakeData) Leaving(context.Context) { d.with(func(d *fakeData) { d.handedOver = true }) }

// testNode is a Cluster that can be stopped and started again.
type testNode struct {
	*Cluster
	t     *testing.T
	name  string
	cfg   Config
	store *fakeData
	setup func(*Cluster) // registers handlers before each start
}

type option func(*Config)

func inMemory(cfg *Config) { cfg.Dir = "" }
func noFlush(cfg *Config)  { cfg.AllowFlush = false }

func seededBy(nodes ...*testNode) option {
	return func(cfg *Config) {
		for _, n := range nodes {
			cfg.Seeds = append(cfg.Seeds, n.cfg.Addr)
		}
	}
}

func newNode(t *testing.T, name string, options ...option) *testNode {
	t.Helper()
	n := &testNode{t: t, name: name, store: &fakeData{}}
	n.cfg = Config{
		Dir: filepath.Join(t.TempDir(), "control"), AllowFlush: true,
		Heartbeat: 50 * time.Millisecond, Log: slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", name),
	}
	for _, apply := range options {
		apply(&n.cfg)
	}
	t.Cleanup(n.crash)
	return n.move()
}

func (n *testNode) tryStart() error {
	n.cfg.Data = n.store
	c, err := Open(n.cfg)
	if err != nil {
		return err
	}
	n.Cluster, n.cfg.Addr = c, c.Address().String()
	if n.setup != nil {
		n.setup(c)
	}
	return c.Start()
}

func (n *testNode) start() *testNode {
	n.t.Helper()
	if err := n.tryStart(); err != nil {
		n.t.Fatalf("start %s: %v", n.name, err)
	}
	return n
}

func (n *testNode) close() {
	n.t.Helper()
	if err := n.Close(); err != nil {
		n.t.Errorf("close %s: %v", n.name, err)
	}
}

// crash stops the node without a word to its peers.
func (n *testNode) crash() {
	if n.Cluster != nil {
		n.stop()
		n.close()
	}
}

var portsUsed atomic.Int64

// move gives the node a port that no test has had. It is below the ephemeral
// range, where nothing else takes it while the node is stopped.
func (n *testNode) move() *testNode {
	n.t.Helper()
	const first, count, perProcess = 10000, 10000, 1000
	for range count {
		port := first + (os.Getpid()*perProcess+int(portsUsed.Add(1)))%count
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			n.cfg.Addr = listener.Addr().String() + ":" + n.name
			must(n.t, listener.Close())
			return n
		}
	}
	n.t.Fatal("no port is free")
	return nil
}

func (n *testNode) status() admin.Status {
	status, membership := n.Status(n.t.Context())
	own := health.Answer{Member: n.name, Problems: health.Own{Name: n.name, Standing: n.Standing()}.Problems()}
	status.Problems = health.Shared{Self: n.name, Answers: []health.Answer{own}, Membership: membership}.Problems()
	return status
}

func (n *testNode) flush(force bool) (admin.Flush, error) {
	return n.Flush(n.t.Context(), tester, FlushOrder{Force: force})
}

func (n *testNode) voters() []string {
	var names []string
	for _, m := range n.status().Members {
		if m.Voter {
			names = append(names, m.Name)
		}
	}
	return names
}

func (n *testNode) awaitProblem(text string) {
	n.t.Helper()
	eventually(n.t, n.name+" reports "+text, func() bool {
		return slices.ContainsFunc(n.status().Problems, func(p admin.Problem) bool { return strings.Contains(p.String(), text) })
	})
}

func (n *testNode) awaitRefusal(code admin.Code, text string) {
	n.t.Helper()
	eventually(n.t, n.name+" refuses with "+text, func() bool {
		refusal := n.View().Refusal
		return refusal != nil && refusal.Code == code && strings.Contains(refusal.Message, text)
	})
}

var tester = admin.Caller{User: "admin", Client: "127.0.0.1:1"}

// startCluster starts a, b, c and so on, all seeded by a, which leads.
func startCluster(t *testing.T, size int, options ...option) []*testNode {
	t.Helper()
	nodes := []*testNode{newNode(t, "a", options...).start()}
	for i := 1; i < size; i++ {
		nodes = append(nodes, newNode(t, string(rune('a'+i)), append(options, seededBy(nodes[0]))...).start())
	}
	settle(t, nodes...)
	return nodes
}

// settle waits until nodes are all the members of one cluster with nothing left to change.
func settle(t *testing.T, nodes ...*testNode) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, n.name+" is settled", func() bool {
			status := n.status()
			return status.Settled && len(status.Members) == len(nodes) && status.ClusterID == nodes[0].View().ClusterID &&
				!slices.ContainsFunc(status.Members, func(m admin.Member) bool { return !m.Reachable })
		})
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for pace := (backoff{}); !holds(); {
		if !pace.wait(ctx) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, code admin.Code, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*admin.Error](err); !ok || refusal.Code != code || !strings.Contains(refusal.Message, text) {
		t.Fatalf("got %v, want %s with %q", err, code, text)
	}
}

func wantNames(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
