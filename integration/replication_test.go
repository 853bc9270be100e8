package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func commandWords(line string) (args []any) {
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ' ' }) {
		args = append(args, word)
	}
	return args
}

// mergeCases run on separate keys. Commands are split on semicolons.
var mergeCases = []struct{ start, onA, onB, read, want string }{
	{"GCOUNT INC g 10", "GCOUNT INC g 2", "GCOUNT INC g 3", "GCOUNT GET g", "15"},
	{"", "GCOUNT INC big 18446744073709551615", "GCOUNT INC big 1", "GCOUNT GET big", "18446744073709551615"},
	{"GCOUNT INC gone 10", "GCOUNT DEL gone", "GCOUNT INC gone 1", "GCOUNT GET gone", "1"},
	{"PNCOUNT INC p 10", "PNCOUNT DEC p 25", "PNCOUNT INC p 3", "PNCOUNT GET p", "-12"},
	{"", "PNCOUNT INC low -9223372036854775808", "PNCOUNT DEC low 1", "PNCOUNT GET low", "-9223372036854775808"},
	{"", "TREG SET t new 9", "TREG SET t old 8", "TREG GET t", "[new 9]"},
	{"", "TREG SET tie b 5", "TREG SET tie a 5", "TREG GET tie", "[b 5]"},
	{"TREG SET del x 5", "TREG DEL del", "TREG SET del y 6", "TREG GET del", "[y 6]"},
	{"MVREG SET m x", "MVREG SET m b", "MVREG SET m a", "MVREG GET m", "[a b]"},
	{"", "MVREG SET same v", "MVREG SET same v", "MVREG GET same", "[v]"},
	{"TLOG INS l a 1", "TLOG INS l b 2;TLOG INS l c 3", "TLOG INS l b 2;TLOG INS l d 3", "TLOG GET l", "[[d 3] [c 3] [b 2] [a 1]]"},
	{"TLOG INS cut a 5", "TLOG CLR cut", "TLOG INS cut below 4;TLOG INS cut above 6", "TLOG GET cut", "[[above 6]]"},
	{"", "TLOG TRIMAT high 7", "TLOG TRIMAT high 3", "TLOG CUTOFF high", "7"},
	{"UJSON SET u [1,2]", "UJSON RM u 1;UJSON RM u 2", "UJSON INS u 1", "UJSON GET u", "1"},
	{`UJSON SET doc {"a":1}`, `UJSON SET doc "text"`, "UJSON SET doc b 2", "UJSON GET doc", `["text",{"b":2}]`},
	{`UJSON SET clr {"a":{"x":1}}`, "UJSON CLR clr a", "UJSON INS clr a y 2", "UJSON GET clr", `{"a":{"y":2}}`},
}

func runScript(n *harness.Node, script string) {
	for line := range strings.SplitSeq(script, ";") {
		if line != "" {
			n.Expect("OK", commandWords(line)...)
		}
	}
}

// Each node writes while the other is down, so the writes are truly concurrent.
func TestConcurrentWritesMerge(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"log", "state transfer"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 2, harness.Disk, shortLog)
			for _, m := range mergeCases {
				runScript(c[1], m.start)
			}
			c.Sync()
			c[0].Stop()
			for _, m := range mergeCases {
				runScript(c[1], m.onB)
			}
			if by != "log" {
				outrunLog(t, c[1])
			}
			c[1].Stop()
			c[0].Start()
			for _, m := range mergeCases {
				runScript(c[0], m.onA)
			}
			if by != "log" {
				outrunLog(t, c[0])
			}
			c[1].Start()
			c.Sync()
			for _, m := range mergeCases {
				c.Expect(m.want, commandWords(m.read)...)
			}
			if transferred := strings.Contains(c[0].Stderr(), "applying a state transfer"); transferred != (by != "log") {
				t.Errorf("a state transfer was used: %v", transferred)
			}
			expectIdentical(t, c[0])
		})
	}
}

func TestDeleteReachesANodeThatWasAway(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, shortLog)
	for _, pastTheLog := range []bool{false, true} {
		c[0].Must("MVREG", "SET", "k", "v")
		c.Sync()
		c[1].Stop()
		c[0].Must("MVREG", "DEL", "k")
		if pastTheLog {
			outrunLog(t, c[0], c[2])
		}
		c[1].Start()
		c.Await("[]", "MVREG", "GET", "k") // with no write and no SYNC to prompt it
		c.Sync()
		c.Expect("[]", "MVREG", "GET", "k")
	}
	c[1].AwaitOutput("applying a state transfer")
}

func TestNewNodeCatchesUpUnprompted(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.Disk, shortLog, "--cache-size=64KiB")
	outrunLog(t, c[0])
	joiner := c.NewNode()
	joiner.Start()
	joiner.Await(c[0].Must("MVREG", "GET", "fill0"), "MVREG", "GET", "fill0")
	joiner.AwaitOutput("active cluster connection established to: " + c[0].Addr())
	expectIdentical(t, joiner)
}

func TestCountersSurviveARestartUnderLoad(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	var in increments
	stopA, stopB, stopC := in.run(t, c[0]), in.run(t, c[1]), in.run(t, c[2])
	in.await(t, 200)
	stopC()
	c[2].Kill()
	in.await(t, 200)
	c[2].Start()
	stopC = in.run(t, c[2])
	in.await(t, 200)
	stopA()
	stopB()
	stopC()
	c.Sync()
	for i := range in.acked {
		c.Expect(fmt.Sprint(in.acked[i].Load()), "GCOUNT", "GET", fmt.Sprint("inc", i))
	}
}

func TestAPeersWritesAreStoredAndRelayed(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	c[0].Must("GCOUNT", "INC", "earlier", 1) // an empty node would ask for a state transfer
	c.Sync()
	c[2].Stop()
	c[0].Must("TREG", "SET", "k", "v", 1)
	c[1].Await("[v 1]", "TREG", "GET", "k")
	c[0].Kill()
	c[1].Kill()
	c[1].Start()
	c[1].Expect("[v 1]", "TREG", "GET", "k")
	c[2].Start()
	c[2].Await("[v 1]", "TREG", "GET", "k") // its writer is dead
	if strings.Contains(c[2].Stderr(), "state transfer") {
		t.Error("the write was not relayed from the log")
	}
}

func TestIncrementAfterAWipeIsNotLost(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, shortLog, "--transfer-rate=100KiB")
	c[2].Must("GCOUNT", "INC", "k", 100)
	outrunLog(t, c[0], c[1])
	c[2].Kill()
	c[2].Start()
	c[2].Await("0", "GCOUNT", "GET", "other") // it has joined, and the slow refill has only begun
	c[2].Must("GCOUNT", "INC", "k", 1)
	c.Await("101", "GCOUNT", "GET", "k")
}

func TestFlushEndsAStateTransfer(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, harness.Disk, shortLog, "--allow-flush", "--transfer-rate=1KiB")
	outrunLog(t, c[0])
	c = append(c, c.NewNode(harness.Disk, "--allow-flush"))
	c[1].Start()
	c[0].AwaitOutput("sending a state transfer")
	c[0].Must("MVREG", "SET", "x", 1)
	c[0].Expect("OK", "FLUSHALL")
	c[0].Must("MVREG", "SET", "x", 2)
	c.Sync()
	c.Expect("[2]", "MVREG", "GET", "x")
	c.Expect("[0 [x]]", "MVREG", "SCAN", 0, "COUNT", 10_000)
}

func TestTransfersServedAreBounded(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, shortLog, "--max-transfers=1", "--transfer-rate=200KiB")
	outrunLog(t, c[0])
	for range 2 {
		c = append(c, c.NewNode())
		c[len(c)-1].Start()
	}
	c.Await(c[0].Must("MVREG", "GET", "fill0"), "MVREG", "GET", "fill0")
	running := 0
	for line := range strings.Lines(c[0].Stderr()) {
		running += strings.Count(line, "sending a state transfer") - strings.Count(line, "sent a state transfer")
		if running > 1 {
			t.Fatal("two transfers ran at once")
		}
	}
}

func TestWaitSyncAndLagTellWhoHasAWrite(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	conn := c[0].Dial()
	conn.Do("GCOUNT", "INC", "k", "1")
	wantText(t, "WAIT", conn.Do("WAIT", "2", "0"), ":2")
	c.Expect("1", "GCOUNT", "GET", "k")

	c[2].Freeze()
	conn.Do("GCOUNT", "INC", "k", "1")
	wantText(t, "WAIT", conn.Do("WAIT", "1", "0")+conn.Do("WAIT", "2", "2000"), ":1\r\n:1")
	wantText(t, "SYNC", c[0].Refuses(admin.Unavailable, "SYSTEM", "SYNC", 1000), "c (")
	c[0].AwaitStatus("c lags alone", func(s admin.Status) bool {
		return memberRow(s, "c").LagSeconds > 0 && memberRow(s, "b").LagSeconds == 0
	})
	c[2].Signal(syscall.SIGCONT)
	c.Sync()
	c[2].Expect("2", "GCOUNT", "GET", "k")
}

func TestGetLogGathersEveryNodeAndSurvivesResets(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, "--allow-flush", "--allow-forget")
	c[0].Expect("OK", "FLUSHALL")
	c[0].Expect("OK", "SYSTEM", "FORGETALL")
	wantText(t, "GETLOG", c[0].Must("SYSTEM", "GETLOG"), `a level=WARN msg="this node is memory-only`, `b level=INFO msg="flushed`, "forgot")
}
