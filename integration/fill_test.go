package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// crawl makes a node serve state transfers so slowly that the data of loadForFill takes hours.
const crawl = "--transfer-rate=100"

// loadForFill sets n to 5000 among other keys, which are too many for one chunk of a transfer.
func loadForFill(n *harness.Node, keys int) {
	args := []any{"MSET", "n", 5000}
	for i := range keys {
		args = append(args, "key:"+strconv.Itoa(i), strings.Repeat("v", 2<<20/keys))
	}
	n.Must(args...)
}

// incrOnceFilled repeats INCR n for as long as the answer is LOADING, and returns the first other.
func incrOnceFilled(t *testing.T, n *harness.Node) (reply string) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		reply, err = n.Try("INCR", "n")
		if err != nil && !strings.HasPrefix(err.Error(), "LOADING ") {
			t.Fatal(err)
		}
		return err
	})
	return reply
}

func awaitProblemCode(n *harness.Node, code string) {
	n.AwaitStatus("the problem "+code, func(s admin.Status) bool {
		return slices.ContainsFunc(s.Problems, func(p admin.Problem) bool { return p.Code == code })
	})
}

func TestANewOrEmptiedNodeNeverAnswersFromAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Disk)
	c = append(c, c.NewNode("--allow-forget"))
	a, b, memory := c[0], c[1], c[2]
	a.Start()
	loadForFill(a, 20000)
	wipe := func(path string) func() {
		return func() {
			b.Stop()
			if err := os.RemoveAll(path); err != nil {
				t.Fatal(err)
			}
			b.Start()
		}
	}
	for i, step := range []struct {
		what  string
		node  *harness.Node
		empty func()
	}{
		{"joined", b, b.Start},
		{"joined without a disk", memory, memory.Start},
		{"memory-only and restarted", memory, func() { memory.Kill(); memory.Start() }},
		{"forgotten", memory, func() { memory.Signal(syscall.SIGUSR2); memory.AwaitOutput("forgot:") }},
		{"its data wiped", b, wipe(filepath.Join(b.Dir, "data"))},
		{"its whole directory wiped", b, func() { c.Settle(); wipe(b.Dir)() }},
	} {
		step.empty()
		if got, want := incrOnceFilled(t, step.node), fmt.Sprint(5001+i); got != want {
			t.Fatalf("%s: INCR gave %s, want %s", step.what, got, want)
		}
		step.node.Expect("20001", "DBSIZE")
		step.node.Sync()
	}
}

func TestAHalfFilledNodeWaitsAcrossRestartsAndThenServesAlone(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Disk)
	a, b := c[0], c[1]
	a.Flags = append(a.Flags, crawl)
	a.Start()
	loadForFill(a, 200)
	b.Start()
	a.AwaitOutput("sending a state transfer")
	awaitProblemCode(a, admin.ProblemFilling)
	expectMentions(t, b.Refuses(admin.Loading, "INCR", "n"), "filling from its peers")
	expectMentions(t, b.Must("INFO", "persistence"), "loading:1")

	a.Kill()
	b.Kill()
	b.Start()
	awaitProblemCode(b, admin.ProblemFillStuck)
	expectMentions(t, b.Refuses(admin.Loading, "GET", "n"), "bring back a", "recover")

	a.RestartWith(harness.Disk)
	if got := incrOnceFilled(t, b); got != "5001" {
		t.Fatalf("INCR gave %s", got)
	}
	a.Kill()
	b.Kill()
	b.Start()
	b.Expect("5002", "INCR", "n")
}

func TestRecoveryEndsAFillThatHasLostItsSource(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2, harness.Disk, crawl)
	a, b := c[0], c[1]
	a.Start()
	loadForFill(a, 200)
	b.Start()
	a.AwaitOutput("sending a state transfer")
	a.Kill()
	awaitProblemCode(b, admin.ProblemFillStuck)
	harness.Eventually(t, func() error {
		if run := b.CLI("node", "admin", "recover", "--yes"); run.Code != 0 {
			return fmt.Errorf("%+v", run)
		}
		return nil
	})
	b.Await("OK", "SET", "k", "v")
}

func TestNodesThatHaveAllLostTheirDataDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk)
	c.Stop()
	for _, n := range c {
		if err := os.RemoveAll(filepath.Join(n.Dir, "data")); err != nil {
			t.Fatal(err)
		}
	}
	c.Start()
	c.Expect("OK", "SET", "k", "v")
}

func TestAMemberOfTheFirstReleaseHasFilled(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk)
	c.Stop()
	if err := os.Remove(filepath.Join(c[1].Dir, "filled")); err != nil { // that release wrote no such file
		t.Fatal(err)
	}
	c[1].Start()
	c[1].Expect("1", "INCR", "n")
}
