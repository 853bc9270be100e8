package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

func TestLoneNodeHasJoinedWhenStartReturns(t *testing.T) {
	t.Parallel()
	a := newNode(t, "", inMemory)
	a.cfg.Addr = "127.0.0.1:0"
	if view := a.start().View(); !view.Joined || a.Address().Port == 0 || view.Refusal != nil || view.Self.Name == "" {
		t.Fatalf("view: %+v", view)
	}
	_, err := a.flush(false)
	must(t, err)
}

func TestEveryoneListsEveryone(t *testing.T) {
	t.Parallel()
	nodes := []*testNode{newNode(t, "a"), newNode(t, "b"), newNode(t, "c")}
	for _, n := range nodes {
		for _, seed := range nodes {
			n.cfg.Seeds = append(n.cfg.Seeds, strings.Replace(seed.cfg.Addr, "127.0.0.1", "localhost", 1))
		}
	}
	nodes[0].start()
	nodes[1].start().awaitRefusal(admin.Loading, "start every seed")
	if status := nodes[0].status(); status.ClusterID != "" || len(status.Problems) == 0 {
		t.Fatalf("a did not wait for c: %+v", status)
	}
	nodes[2].start()
	settle(t, nodes...)
	wantNames(t, "voters", nodes[1].voters(), "a", "b", "c")
}

func TestVotersAreOddAndPreferDisks(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a", inMemory).start()
	b := newNode(t, "b", seededBy(a)).start()
	settle(t, a, b)
	wantNames(t, "voters of two", a.voters(), "b")
	c := newNode(t, "c", seededBy(a)).start()
	settle(t, a, b, c)
	wantNames(t, "voters of three", a.voters(), "a", "b", "c")
	d := newNode(t, "d", seededBy(c)).start()
	settle(t, a, b, c, d)
	wantNames(t, "voters of four", a.voters(), "b", "c", "d")
}

func TestAClusterIsNotSettledWhileAJoinerStartsItsRaftServer(t *testing.T) {
	a, b := raftfsm.Member{ID: "a"}, raftfsm.Member{ID: "b", Disk: true}
	state := raftfsm.State{Members: []raftfsm.Member{a, b}, Voters: []string{a.ID}}
	for _, entering := range []bool{true, false} { // if it is not, its disk has failed
		reports := roll{{Member: a, Reachable: true, leading: true}, {Member: b, Reachable: true, abstains: true, entering: entering}}
		if reports.settled(state) == entering {
			t.Errorf("entering: %t, and settled: %[1]t", entering)
		}
	}
}

func TestJoinerIsRefused(t *testing.T) {
	t.Parallel()
	a := startCluster(t, 1)[0]
	newNode(t, "a", seededBy(a)).start().awaitRefusal(admin.Loading, "the name a belongs to the running member")

	ahead := newNode(t, "ahead", seededBy(a))
	ahead.store.epoch, ahead.store.keys = 7, 1
	ahead.start().awaitRefusal(admin.Loading, "keys of epoch 7")

	hidden := newNode(t, "hidden", seededBy(a))
	hidden.cfg.Addr, hidden.cfg.Bind = strings.Replace(hidden.cfg.Addr, "127.0.0.1", "127.0.0.2", 1), "127.0.0.1"
	hidden.start().awaitRefusal(admin.Loading, "the leader cannot reach it")

	if members := a.status().Members; len(members) != 1 {
		t.Fatalf("members: %+v", members)
	}
}

func TestWipedFounderGivesUpItsLoneCluster(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	_, err := nodes[1].flush(false)
	must(t, err)
	a := nodes[0]
	a.close()
	must(t, os.RemoveAll(a.cfg.Dir))
	a.store = &fakeData{}
	a.start()
	settle(t, nodes[1], nodes[2], a)
	wantNames(t, "voters", a.voters(), "a", "b", "c")
	if a.store.Epoch() != 1 {
		t.Fatalf("a is in epoch %d", a.store.Epoch())
	}
}

func TestTwoClustersRefuseToMerge(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a").start(), newNode(t, "b").start()
	a.store.put(1)
	b.close()
	seededBy(a)(&b.cfg)
	b.start()
	a.awaitProblem("different cluster")
	b.awaitProblem("different cluster")
	if a.View().ClusterID == b.View().ClusterID || a.store.Keys() != 1 {
		t.Fatal("the clusters merged")
	}
}

func TestEveryAddressChangesAtOnce(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	for _, n := range nodes {
		n.close()
	}
	for i, n := range nodes {
		n.move().cfg.Seeds = nil
		if i > 0 {
			seededBy(nodes[0])(&n.cfg)
		}
		n.start()
	}
	settle(t, nodes...)
	if peer := nodes[1].View().Peers[1]; peer.Name != "c" || peer.Addr != nodes[2].Address().HostPort() {
		t.Fatalf("b's record of c: %+v", peer)
	}
}

func TestCopiedDirectoryDoesNotDisplaceItsOriginal(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3)
	c := nodes[2]
	c.close()
	twin := newNode(t, "c")
	must(t, os.CopyFS(twin.cfg.Dir, os.DirFS(c.cfg.Dir)))
	c.start()
	if err := twin.tryStart(); err == nil || !strings.Contains(err.Error(), "is a copy") {
		t.Fatalf("the copy started: %v", err)
	}

	// Once the original has moved, only its peers can tell.
	c.close()
	c.move().start()
	settle(t, nodes...)
	twin.start().awaitRefusal(admin.Fenced, "copy of the data directory of c")
	settle(t, nodes...)
	if addr := nodes[0].View().Peers[1].Addr; addr != c.Address().HostPort() {
		t.Fatalf("c is on record at %s", addr)
	}
}

func TestDamageStopsTheStart(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		file, want string
		damage     func([]byte) []byte
	}{
		"flipped bit":    {recordName, "damaged", func(b []byte) []byte { b[len(b)/2] ^= 1; return b }},
		"newer format":   {recordName, "newer version", func(b []byte) []byte { b[0]++; return b }},
		"emptied log":    {raftPrefix, "damaged", func([]byte) []byte { return nil }},
		"altered entry":  {raftPrefix, "damaged", func(b []byte) []byte { return []byte(strings.ReplaceAll(string(b), "found", "fxund")) }},
		"not a database": {raftPrefix, "invalid database", func(b []byte) []byte { return make([]byte, len(b)) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := startCluster(t, 1)[0]
			a.close()
			paths, err := filepath.Glob(filepath.Join(a.cfg.Dir, tc.file+"*"))
			must(t, err)
			data, err := os.ReadFile(paths[0])
			must(t, err)
			must(t, os.WriteFile(paths[0], tc.damage(data), 0o600))
			if err := a.tryStart(); err == nil || !strings.Contains(err.Error(), paths[0]) || !strings.Contains(err.Error(), tc.want) {
				t.Fatalf("got %v, want %q and the file's name", err, tc.want)
			}
		})
	}
}

func TestParseAddress(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]Address{
		"db1:9720":        {"db1", 9720, ""},
		"10.0.0.1:9720:":  {"10.0.0.1", 9720, ""},
		"[::1]:0:north-1": {"::1", 0, "north-1"},
	} {
		got, err := ParseAddress(text)
		again, _ := ParseAddress(got.String())
		if err != nil || got != want || again != want {
			t.Errorf("%q: got %+v, then %+v, %v", text, got, again, err)
		}
	}
	for _, text := range []string{"", "db1", ":9720", "::1:9720", "[::1]", "db1:65536", "db1:-1", "db1:1:a b", "db1:1:a:b", "db1:1:\n"} {
		if got, err := ParseAddress(text); err == nil {
			t.Errorf("%q: got %+v, want an error", text, got)
		}
	}
}
