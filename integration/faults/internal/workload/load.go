package workload

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// keys maps a key to the command that reads it.
type keys map[string]history.Kind

// Load is the running clients.
type Load struct {
	cluster  *cluster.Cluster
	recorder *history.Recorder
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	stepping sync.RWMutex // see Hold

	mu           sync.Mutex
	ever, recent keys // written to, in the run and since the last Audit
}

// Start runs the workloads on every node, until Stop or the end of ctx.
func Start(ctx context.Context, c *cluster.Cluster, recorder *history.Recorder, workloads []Workload, seed uint64) *Load {
	l := &Load{cluster: c, recorder: recorder, ever: keys{}, recent: keys{}}
	ctx, l.cancel = context.WithCancel(ctx)
	for i, kind := range workloads {
		if kind.step == nil {
			continue
		}
		for _, n := range history.All() {
			w := &worker{client: client{load: l, node: n}, random: rand.New(rand.NewPCG(seed, uint64((i+1)*history.Nodes+int(n))))}
			l.workers.Go(func() {
				defer w.close()
				for cluster.Sleep(ctx, time.Duration(w.random.Int64N(int64(2*kind.pace)))) {
					l.stepping.RLock()
					kind.step(w)
					l.stepping.RUnlock()
				}
			})
		}
	}
	return l
}

// Hold keeps the clients still while meanwhile runs, and excuses the nodes for it.
func (l *Load) Hold(meanwhile func()) {
	l.stepping.Lock()
	defer l.stepping.Unlock()
	start := l.recorder.Now()
	meanwhile()
	span := l.recorder.Since(start)
	l.recorder.Edit(func(h *history.History) {
		for _, n := range history.All() {
			h.Outages = append(h.Outages, history.Event{Span: span, Node: n, What: "clients held"})
		}
	})
}

// Stop returns once no client has a call under way.
func (l *Load) Stop() {
	l.cancel()
	l.workers.Wait()
}

func (l *Load) touch(key string, read history.Kind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ever[key] = read
	if read != history.ReadRegister { // the causal checker counts on one client a node
		l.recent[key] = read
	}
}

// Audit reads, on every node, the keys written since the last Audit. Right
// after a sync that checks each write, before a later flush hides its loss.
func (l *Load) Audit(ctx context.Context) {
	l.mu.Lock()
	recent := maps.Clone(l.recent)
	clear(l.recent)
	l.mu.Unlock()
	l.readAll(ctx, recent, false)
}

// Finish reads every key of the run on every node. It comes after Stop.
func (l *Load) Finish(ctx context.Context) { l.readAll(ctx, l.ever, true) }

func (l *Load) readAll(ctx context.Context, all keys, final bool) {
	var readers sync.WaitGroup
	for _, n := range history.All() {
		readers.Go(func() {
			c := client{load: l, node: n}
			defer c.close()
			retries := 10 // for a slow machine; the checkers deal with a silent node
			for key, kind := range all {
				for ctx.Err() == nil && retries > 0 && c.do(history.Op{Kind: kind, Key: key, Final: final}).Outcome != history.OK {
					retries--
				}
			}
		})
	}
	readers.Wait()
}
