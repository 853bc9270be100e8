package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func folderSize(t *testing.T, dir string) (size int64) {
	t.Helper()
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if info, statErr := entry.Info(); err == nil && statErr == nil {
			size += info.Size()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return size
}

func hangUp(_, _ net.Conn) {}

// starve keeps a node's writes from its peers, while Raft and its pings go on.
func starve(m *harness.Meddler) { m.TakeOver("stream/replicate", hangUp) }

func feed(m *harness.Meddler) { m.TakeOver("stream/replicate", nil) }

func TestAMinorityTakesPlainWritesAndRefusesDecisions(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--election-time=0.3")
	setMode(t, c[0], 1, admin.ModeStrict)
	setMode(t, c[0], 2, admin.ModeLocal)
	n := c[0]
	n.Must("SADD", "jobs", "one")
	c[1].Kill()
	c[2].Kill()
	n.AwaitStatus("no decider", func(s admin.Status) bool { return s.Decider == "" })

	expectPlay(t, "OK 1 2 1 OK 3", "SET k v;INCR n;INCR n;DEL k;GCOUNT INC g 3;GCOUNT GET g", n)
	wantText(t, "the refusal", n.Refuses(admin.Loading, "SET", "lock", "v", "NX"), "was not run", "majority")
	conn := n.Dial()
	lines := strings.Split("SPOP jobs;SET plain v;WATCH k;MULTI;SET k v;EXEC;EXISTS k lock jobs;SELECT 1;GET k;DBSIZE;GCOUNT GET g;SELECT 2;SETNX lock v", ";")
	for _, line := range lines {
		conn.Send(harness.Encode(strings.Fields(line)...))
	}
	for i, want := range strings.Fields("-LOADING +OK +OK +OK +QUEUED -EXECABORT :1 +OK -LOADING -LOADING :0 +OK :1") {
		if got := conn.Reply(); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %s", lines[i], got, want)
		}
	}

	c.Start()
	c[1].Await("one", "SPOP", "jobs")
	c.Expect("0", "EXISTS", "lock")
}

func TestNoJobIsPoppedTwiceAsDecidersDie(t *testing.T) {
	t.Parallel()
	const jobs = 20_000
	c := harness.StartCluster(t, 3, harness.Disk, "--election-time=0.3")
	pipelined(t, c[0], jobs, func(i int) string { return fmt.Sprintf("SADD jobs %d", i) })
	c.Sync()
	var (
		popped   sync.Map
		count    atomic.Int64
		doubtful atomic.Int64
		stopped  atomic.Bool
		workers  sync.WaitGroup
	)
	stop := func() { stopped.Store(true); workers.Wait() }
	defer stop()
	for _, n := range c {
		client := n.NewClient(func(*redis.Options) {})
		workers.Go(func() {
			for !stopped.Load() && count.Load() < jobs-10 {
				job, err := client.SPop(t.Context(), "jobs").Result()
				if _, twice := popped.LoadOrStore(job, true); err == nil && twice {
					t.Errorf("job %s was popped twice", job)
				}
				if err == nil {
					count.Add(1)
				} else if !redis.HasErrorPrefix(err, "LOADING") && !errors.Is(err, syscall.ECONNREFUSED) {
					doubtful.Add(1)
				}
			}
		})
	}
	for turn := range 4 {
		before, leader := count.Load(), c.Leader()
		if turn%2 == 0 {
			leader.Kill()
		} else {
			leader.Freeze()
		}
		harness.Eventually(t, func() error {
			if count.Load() < min(before+50, jobs-10) {
				return errors.New("the others have not gone on")
			}
			return nil
		})
		if leader.Running() {
			leader.Signal(syscall.SIGCONT)
		}
		c.Start()
	}
	stop()
	c[0].Await("1", "SETNX", "fence", "v") // so that every pop has taken effect, or never will
	c.Sync()
	left := c[0].Client().SMembers(t.Context(), "jobs").Val()
	if i := slices.IndexFunc(left, func(job string) bool { _, gone := popped.Load(job); return gone }); i >= 0 {
		t.Errorf("job %s was popped, and is still there", left[i])
	}
	if lost := jobs - int64(len(left)) - count.Load(); lost > doubtful.Load() {
		t.Errorf("%d jobs went to nobody, and only %d pops had an unknown outcome", lost, doubtful.Load())
	}
	expectIdentical(t, c[0])
}

func TestADecisionNeverRestsOnAWriteThatOnlyTheDeciderHas(t *testing.T) {
	t.Parallel()
	c, meddlers := meddledCluster(t, 3)
	leader := c.Leader()
	starve(meddlers[slices.Index(c, leader)])
	leader.Must("SADD", "jobs", "private")
	wantText(t, "the refusal", leader.Refuses(admin.Loading, "SPOP", "jobs"), "no majority of the voters has confirmed")

	leader.Kill()
	c.Leader().Await("1", "SETNX", "lock", "v")
	feed(meddlers[slices.Index(c, leader)])
	c.Start()
	c.Sync()
	c.Expect("[private]", "SMEMBERS", "jobs")
}

func TestACallWhoseAnswerIsLostIsDecidedOnce(t *testing.T) {
	t.Parallel()
	c, meddlers := meddledCluster(t, 3)
	n, decider := follower(c), meddlers[slices.Index(c, c.Leader())]
	n.Must("ZADD", "jobs", 1, "a", 2, "b", 3, "c")
	for _, lost := range []struct {
		delivered bool
		job       string
	}{{true, "[a 1]"}, {false, "[b 2]"}} {
		// The first connection that carries a request breaks at once, just before or just after it.
		var broken atomic.Bool
		decider.TakeOver("stream/decide", func(dialer, node net.Conn) {
			harness.WriteClusterFrame(dialer, harness.ReadClusterFrame(node)) // the rest of the handshake
			go func() {
				for answer := harness.ReadClusterFrame(node); answer != nil; answer = harness.ReadClusterFrame(node) {
					harness.WriteClusterFrame(dialer, answer)
				}
			}()
			for request := harness.ReadClusterFrame(dialer); request != nil; request = harness.ReadClusterFrame(dialer) {
				breaks := len(request) > 0 && strings.Contains(string(request), "ZPOPMIN") && !broken.Swap(true)
				if breaks {
					_ = dialer.Close()
				}
				if !breaks || lost.delivered {
					harness.WriteClusterFrame(node, request)
				}
			}
		})
		n.Await("0", "ZADD", "jobs", "XX", 1, "nobody") // the new connection is up
		n.Expect(lost.job, "ZPOPMIN", "jobs")
		if !broken.Load() {
			t.Fatal("the connection did not break")
		}
	}
	c.Await("[c]", "ZRANGE", "jobs", 0, -1)
}

func TestAWriteWaitsOnlyForItsOwnSite(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, "--site-wait=60") // no less than the test's own patience
	c[0].Flags = append(c[0].Flags, "--site=east")
	c[1].Flags = append(c[1].Flags, "--site=east")
	c[2].Flags = append(c[2].Flags, "--site=west")
	c.Start()
	c[2].Freeze()
	defer c[2].Signal(syscall.SIGCONT)
	for i := range 20 {
		c[i%2].Must("SET", "k", i)
		c[1-i%2].Expect(fmt.Sprint(i), "GET", "k")
	}
	if west := memberRow(c[0].Status(), "c"); west.Site != "west" {
		t.Errorf("the status has %+v", west)
	}
}

func TestJylisTypesAndLocalDatabasesWaitForNobody(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--site-wait=60")
	setMode(t, c[0], 1, admin.ModeStrict)
	setMode(t, c[0], 2, admin.ModeLocal)
	for _, n := range c[1:] {
		n.Freeze()
		defer n.Signal(syscall.SIGCONT)
	}
	conn := c[0].Dial()
	for line := range strings.SplitSeq("TREG SET k v 1;SELECT 1;PNCOUNT INC k 1;MULTI;UJSON INS k 1;EXEC;SELECT 2;SET k v;GETSET k w;INCR n", ";") {
		if reply := conn.Do(strings.Fields(line)...); reply[0] == '-' {
			t.Errorf("%s: %s", line, reply)
		}
	}
}

func TestTheLastNodeDecidesByItself(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk)
	c[1].Expect("1", "SETNX", "lock", "b")
	c[0].Must("SYSTEM", "REMOVE", "b")
	c[0].Expect("0", "SETNX", "lock", "a")
	c[0].Restart()
	c[0].Expect("b", "GETDEL", "lock")
}

func init() {
	addProblemRows(
		problemRow{code: "behind_peers", cause: func(t *testing.T) sighting {
			c, meddlers := meddledCluster(t, 2)
			starve(meddlers[0])
			c[0].Must("SET", "k", "v")
			awaitHTTP(t, pageOf(c[0])+"/metrics", `sluice_peer_skipped\{peer="b"\} 1`, `sluice_site_waits_missed_total 1`)
			return sighting{on: c[1], member: "b", says: []string{"writes of a"}, mend: func(admin.Problem) {
				feed(meddlers[0])
				awaitHTTP(t, pageOf(c[1])+"/readyz", "200 ready")
			}}
		}},
		problemRow{code: "member_skipped", cause: func(t *testing.T) sighting { // each is behind the other, and so both stay ready
			c, meddlers := meddledCluster(t, 2)
			for _, n := range c {
				awaitHTTP(t, pageOf(n)+"/readyz", "200 ready")
			}
			for i, n := range c {
				starve(meddlers[i])
				n.Must("SET", "k", "v")
			}
			return sighting{on: c[1], member: "b", mend: func(admin.Problem) { feed(meddlers[0]); feed(meddlers[1]) }}
		}},
		problemRow{code: "decisions_abandoned", cause: func(t *testing.T) sighting {
			c := withDecisionOnLostWrites(t)
			c[1].Await("1", "SETNX", "lock", "v")
			expectIdentical(t, c[0])
			return sighting{on: c[1], mend: func(p admin.Problem) { follow(t, c[1], p, "dismiss") }}
		}},
	)
}

// withDecisionOnLostWrites rolls every member's data back to before a pop and the write that it took, and leaves Raft's files alone.
func withDecisionOnLostWrites(t *testing.T) harness.Cluster {
	c := watchedCluster(t, 3, harness.Disk)
	loseDataOf(t, c, func() {
		c[0].Must("SADD", "jobs", "one")
		c[0].Await("one", "SPOP", "jobs")
	})
	c.Start()
	return c
}

// loseDataOf leaves every member stopped, with what some commands have put in Raft's files, and the data from before them.
func loseDataOf(t *testing.T, c harness.Cluster, commands func()) {
	c.Stop()
	for _, n := range c {
		if err := os.CopyFS(n.Dir+".old", os.DirFS(n.Dir)); err != nil {
			t.Fatal(err)
		}
	}
	c.Start()
	commands()
	c.Stop()
	for _, n := range c {
		removeAll(t, n.Dir+".old/control")
		if err := errors.Join(os.Rename(n.Dir+"/control", n.Dir+".old/control"), os.RemoveAll(n.Dir), os.Rename(n.Dir+".old", n.Dir)); err != nil {
			t.Fatal(err)
		}
	}
}

// startSlowly leaves the members some seconds between their start and the election that brings back Raft's log.
func startSlowly(c harness.Cluster) {
	for _, n := range c {
		n.Env = append(n.Env, "SLUICE_ELECTION_TIME=3")
		n.Start()
	}
}

func TestTheSweepSparesAKeyThatOnlyRaftsLogProlongs(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	var deadline time.Time
	for life, renewed := 8*time.Second, false; !renewed; life *= 2 { // a busy machine needs longer
		c[0].Must("SET", "lock", "mine", "PX", life.Milliseconds())
		deadline = time.Now().Add(life)
		c.Sync()
		loseDataOf(t, c, func() { renewed = c[0].Must("EXPIRE", "lock", 3600, "GT") == "1" })
		if !renewed {
			c.Start()
		}
	}
	harness.Eventually(t, func() error {
		return either(time.Now().After(deadline), nil, errors.New("the first deadline has yet to pass"))
	})
	startSlowly(c)
	c.Settle()
	c[1].Await("0", "SETNX", "lock", "theirs")
	c.Expect("mine", "GET", "lock")
}

func TestFlushDBRemovesAKeyThatOnlyRaftsLogHolds(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
	loseDataOf(t, c, func() { c[0].Expect("1", "SETNX", "old", "v") })
	startSlowly(c)
	c[0].Await("OK", "FLUSHDB")
	c.Settle()
	c[1].Await("1", "SETNX", "new", "v")
	c.Expect("0", "EXISTS", "old")
}
