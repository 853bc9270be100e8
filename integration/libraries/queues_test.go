package libraries

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// queue is a job queue. Its program takes `work URL FILE`, and adds to that file the id of each job that it runs, one at a
// time. It also takes `produce URL PREFIX FILE`, adds jobs until it is ended, and adds to the file each id that was acknowledged.
type queue struct {
	program
	// What a worker may do when its connection breaks, on Redis too. It may never hear of the job that it was being given, which
	// all but BullMQ then lose. BullMQ and Celery give out again the job that it could not acknowledge.
	loses, repeats int
}

var queues = map[string]queue{
	"Sidekiq": {program: sidekiq, loses: 1}, "Celery": {program: python("with_celery.py", "celery"), loses: 1, repeats: 1},
	"RQ": {program: python("with_rq.py", "rq"), loses: 1}, "BullMQ": {program: node("bullmq.js"), repeats: 1},
}

// load is producers and workers of one queue, each behind a balancer that prefers one server.
type load struct {
	t          *testing.T
	balancers  []*balancer
	producers  []*harness.Process
	acked, ran string // files
}

func startLoad(t *testing.T, q queue, addrs [3]string, workOn ...int) *load {
	dir := t.TempDir()
	l := &load{t: t, acked: filepath.Join(dir, "acked"), ran: filepath.Join(dir, "ran")}
	for i := range addrs {
		b := startBalancer(t, slices.Concat(addrs[i:], addrs[:i])...)
		l.balancers = append(l.balancers, b)
		if slices.Contains(workOn, i) {
			harness.Launch(t, q.program(t, "work", b.url(), l.ran))
		}
		if i < 2 {
			l.producers = append(l.producers, harness.Launch(t, q.program(t, "produce", b.url(), fmt.Sprint("p", i, "-"), l.acked)))
		}
	}
	return l
}

func lines(path string) []string {
	text, _ := os.ReadFile(path) // it is not there before the first line
	return strings.Fields(string(text))
}

// goOn waits until some more jobs have been acknowledged by each producer, and have run.
func (l *load) goOn() {
	const more = 15
	counts := func() [3]int {
		acked := strings.Join(lines(l.acked), " ")
		return [3]int{strings.Count(acked, "p0-"), strings.Count(acked, "p1-"), len(lines(l.ran))}
	}
	before := counts()
	harness.Eventually(l.t, func() error {
		if now := counts(); min(now[0]-before[0], now[1]-before[1], now[2]-before[2]) < more {
			return fmt.Errorf("the jobs of each producer, and those run, went from %v to %v", before, now)
		}
		return nil
	})
}

// finish waits until no more than mayLose acknowledged jobs are left, and fails if more than mayRepeat have run again.
func (l *load) finish(mayLose, mayRepeat int) {
	for _, p := range l.producers {
		p.Signal(syscall.SIGKILL)
		p.Wait()
	}
	var lost, ran []string
	harness.Eventually(l.t, func() error {
		ran = lines(l.ran)
		lost = slices.DeleteFunc(lines(l.acked), func(id string) bool { return slices.Contains(ran, id) })
		if len(lost) > mayLose {
			return fmt.Errorf("%d acknowledged jobs have not run: %.200s", len(lost), strings.Join(lost, " "))
		}
		return nil
	})
	repeats := len(ran) - len(slices.Compact(slices.Sorted(slices.Values(ran))))
	if repeats > mayRepeat {
		l.t.Errorf("%d jobs have run again", repeats)
	}
	l.t.Logf("%d jobs have run, %d of them again, and %d had yet to", len(ran), repeats, len(lost))
}

// A producer whose connection breaks sends its job again, though that may have arrived.
const resent = 1

// finishAfterWorkerWasCut allows what the queue does when the connections of one worker and one producer break.
func (l *load) finishAfterWorkerWasCut(q queue) {
	l.finish(q.loses, resent+q.repeats)
}

// startLedByFirst returns three nodes, of which the decider has the first address.
func startLedByFirst(t *testing.T) (addrs [3]string, decider *harness.Node) {
	s := sluice(3)(t)
	decider = s.cluster.Leader()
	i := slices.Index(s.addrs[:], decider.ClientAddr())
	s.addrs[0], s.addrs[i] = s.addrs[i], s.addrs[0]
	return s.addrs, decider
}

func TestJobsOutliveANode(t *testing.T) {
	for name, q := range queues {
		t.Run(name+"/the decider is killed", func(t *testing.T) {
			t.Parallel()
			q.program(t)
			addrs, decider := startLedByFirst(t)
			l := startLoad(t, q, addrs, 1, 2)
			l.goOn()
			decider.Kill()
			l.goOn()
			l.finish(0, resent)
		})
		t.Run(name+"/it is killed under a worker", func(t *testing.T) {
			t.Parallel()
			q.program(t)
			addrs, decider := startLedByFirst(t)
			l := startLoad(t, q, addrs, 0, 1, 2)
			l.goOn()
			decider.Kill()
			l.goOn()
			l.finishAfterWorkerWasCut(q)
		})
		t.Run(name+"/Valkey loses that worker's connections", func(t *testing.T) {
			t.Parallel()
			q.program(t)
			l := startLoad(t, q, startValkey(t).addrs, 0, 1, 2)
			l.goOn()
			l.balancers[0].hangUp()
			l.goOn()
			l.finishAfterWorkerWasCut(q)
		})
	}
}
