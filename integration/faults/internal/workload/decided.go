package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/node/admin"
)

// StrictDB is the database that a run makes strict. The other workloads use database 0, which is ordered.
const StrictDB = 1

// decisionTimeout outlasts a node's wait for an election.
const decisionTimeout = 5 * time.Second

// call records one decided command on the current key of a kind. run fills in the call's results.
func (w *worker) call(db int, prefix string, call history.Call, run func(context.Context, *redis.Client, *history.Call) error) history.Call {
	if w.redis == nil {
		w.redis = w.load.cluster.ClientOf(w.node, db, decisionTimeout)
	}
	start := w.load.recorder.Now()
	call.Node, call.Key, call.Outcome = w.node, fmt.Sprint(prefix, int(start/keyLife)), history.OK
	err := run(context.Background(), w.redis, &call) // a call that has begun runs to its timeout
	call.Span = w.load.recorder.Since(start)
	if err != nil && !errors.Is(err, redis.Nil) {
		call.Outcome, call.Error = history.Unknown, err.Error()
		if errors.Is(err, cluster.ErrUnreached) || slices.ContainsFunc(refusals, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }) {
			call.Outcome = history.Failed
		}
		w.close()
	}
	w.load.recorder.Edit(func(h *history.History) { h.Calls = append(h.Calls, call) })
	return call
}

// lockStep releases a lock that it has won, and now and then another's, whose holder may have died.
func lockStep(w *worker) {
	const locks = "lock/"
	acquired := w.call(0, locks, history.Call{Verb: history.Acquire, Value: w.fresh()}, func(ctx context.Context, r *redis.Client, c *history.Call) (err error) {
		c.Done, err = r.SetNX(ctx, c.Key, c.Value, 0).Result()
		return err
	})
	if acquired.Done || w.random.IntN(4) == 0 {
		w.call(0, locks, history.Call{Verb: history.Release}, func(ctx context.Context, r *redis.Client, c *history.Call) (err error) {
			c.Result, err = r.GetDel(ctx, c.Key).Int64()
			return err
		})
	}
}

func queueStep(w *worker) {
	const queues = "queue/"
	verb := []history.Verb{history.Offer, history.Drop, history.Pop, history.Pop}[w.random.IntN(4)]
	if verb != history.Pop {
		w.call(0, queues, history.Call{Verb: verb, Value: w.fresh()}, func(ctx context.Context, r *redis.Client, c *history.Call) error {
			return r.ZAddArgs(ctx, c.Key, redis.ZAddArgs{NX: verb == history.Offer, Members: []redis.Z{{Score: float64(c.Value), Member: c.Value}}}).Err()
		})
		return
	}
	w.call(0, queues, history.Call{Verb: verb}, func(ctx context.Context, r *redis.Client, c *history.Call) error {
		jobs, err := r.ZPopMin(ctx, c.Key).Result()
		if len(jobs) > 0 {
			c.Result, err = strconv.ParseInt(fmt.Sprint(jobs[0].Member), 10, 64)
		}
		return err
	})
}

func swapStep(w *worker) {
	w.call(0, "swap/", history.Call{Verb: history.Swap, Value: w.fresh()}, func(ctx context.Context, r *redis.Client, c *history.Call) error {
		err := r.Watch(ctx, func(tx *redis.Tx) (err error) {
			c.Result, err = tx.Get(ctx, c.Key).Int64()
			if err == nil || errors.Is(err, redis.Nil) {
				_, err = tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, c.Key, c.Value, 0).Err() })
			}
			return err
		}, c.Key)
		c.Done = err == nil
		if errors.Is(err, redis.TxFailedErr) {
			return nil
		}
		return err
	})
}

func idStep(w *worker) {
	w.call(StrictDB, "id/", history.Call{Verb: history.NextID}, func(ctx context.Context, r *redis.Client, c *history.Call) (err error) {
		c.Result, err = r.Incr(ctx, c.Key).Result()
		return err
	})
}

func registerStep(w *worker) {
	const registers = "strict/"
	if w.random.IntN(3) == 0 {
		w.call(StrictDB, registers, history.Call{Verb: history.Put, Value: w.fresh()}, func(ctx context.Context, r *redis.Client, c *history.Call) error {
			return r.Set(ctx, c.Key, c.Value, 0).Err()
		})
		return
	}
	w.call(StrictDB, registers, history.Call{Verb: history.Get}, func(ctx context.Context, r *redis.Client, c *history.Call) (err error) {
		c.Result, err = r.Get(ctx, c.Key).Int64()
		return err
	})
}

// refusals begin the errors of calls that have done nothing.
var refusals = []string{string(admin.Loading), string(admin.Fenced), "EXECABORT Transaction discarded because of: LOADING"}
