package workload

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// The start of a key's name says which commands it takes.
const (
	stringCounters = "string/"
	fieldCounters  = "field/"
	scoreCounters  = "score/"
	redisSets      = "members/"
	groups         = "group/" // a counter of each of the three kinds, which only transactions touch
	leases         = "lease/"
)

const (
	leaseEvery = 300 * time.Millisecond
	leaseLife  = time.Second
	longLife   = 20 * 365 * 24 * time.Hour // far beyond any skew
)

// redisCalls returns nil unless op is for a Redis key. No reply is a null, which go-redis takes for an error.
func redisCalls(op history.Op, now time.Duration) [][]any {
	prefix := op.Key[:strings.Index(op.Key, "/")+1]
	switch {
	case prefix == groups:
		calls := [][]any{{"MULTI"}}
		for _, part := range []string{stringCounters, fieldCounters, scoreCounters} {
			calls = append(calls, counterCall(op, part, op.Key+"/"+part))
		}
		return append(calls, []any{"EXEC"})
	case prefix == stringCounters || prefix == fieldCounters || prefix == scoreCounters:
		return [][]any{counterCall(op, prefix, op.Key)}
	case prefix == redisSets && op.Kind == history.Add:
		return [][]any{{"SADD", op.Key, op.Value}}
	case prefix == redisSets && op.Kind == history.Remove:
		return [][]any{{"SREM", op.Key, op.Value}}
	case prefix == redisSets:
		return [][]any{{"SMEMBERS", op.Key}}
	case op.Kind == history.Lease:
		return [][]any{{"SET", op.Key, 1, "PXAT", time.Now().Add(time.Duration(op.Value) - now).UnixMilli()}}
	case op.Kind == history.Extend && op.Value == 0:
		return [][]any{{"PERSIST", op.Key}}
	case op.Kind == history.Extend:
		return [][]any{{"PEXPIRE", op.Key, op.Value}}
	case op.Kind == history.ReadLease:
		return [][]any{{"PEXPIRETIME", op.Key}}
	}
	return nil
}

func counterCall(op history.Op, kind, key string) []any {
	if op.Kind.Reads() {
		return map[string][]any{stringCounters: {"MGET", key}, fieldCounters: {"HMGET", key, "n"}, scoreCounters: {"ZMSCORE", key, "n"}}[kind]
	}
	return map[string][]any{
		stringCounters: {"INCRBY", key, op.Value}, fieldCounters: {"HINCRBY", key, "n", op.Value}, scoreCounters: {"ZINCRBY", key, op.Value, "n"},
	}[kind]
}

// decodeRedis takes the reply to the last of op's calls.
func decodeRedis(op *history.Op, reply any) error {
	if op.Kind == history.Lease {
		return expectOK(reply)
	}
	grouped := strings.HasPrefix(op.Key, groups)
	found, err := numbers(reply)
	switch {
	case err != nil:
		return err
	case op.Kind == history.ReadSet:
		op.Members = slices.Sorted(slices.Values(found))
	case len(found) == 0:
		return errors.New("it is empty")
	case op.Kind == history.ReadLease:
		op.Value = 0
		if found[0] == -1 || found[0] > time.Now().Add(longLife/2).UnixMilli() {
			op.Value = 1
		}
		op.Mortal = op.Value == 0 && found[0] > 0
	case op.Kind == history.ReadCounter && grouped:
		op.Value, op.Parts = found[0], found
	case op.Kind == history.ReadCounter || op.Kind == history.Extend:
		op.Value = found[0]
	}
	return nil
}

// numbers flattens a reply. A null is zero.
func numbers(reply any) (all []int64, err error) {
	switch reply := reply.(type) {
	case nil:
		return []int64{0}, nil
	case []any:
		for _, element := range reply {
			more, moreErr := numbers(element)
			all, err = append(all, more...), errors.Join(err, moreErr)
		}
		return all, err
	}
	f, err := strconv.ParseFloat(fmt.Sprint(reply), 64)
	return []int64{int64(f)}, err
}

func transactionStep(w *worker) {
	w.write(history.Increment, history.ReadCounter, w.key(groups), 1+w.random.Int64N(9))
	w.do(history.Op{Kind: history.ReadCounter, Key: w.key(groups)})
}

// expiryStep sets each key once. Any node may then extend it, up to and past its deadline.
func expiryStep(w *worker) {
	now := w.load.recorder.Now()
	turn := int64(now/leaseEvery) + 1
	name := func(n history.Node, ago int64) string { return fmt.Sprintf("%s%d/%v", leases, max(turn-ago, 1), n) }
	someone := func() history.Node { return history.Node(w.random.IntN(history.Nodes)) }
	if turn > w.serial {
		w.serial = turn
		w.write(history.Lease, history.ReadLease, name(w.node, 0), int64(now+leaseLife))
	}
	if w.random.IntN(3) == 0 {
		w.do(history.Op{Kind: history.Extend, Key: name(someone(), w.random.Int64N(5)), Value: w.random.Int64N(2) * longLife.Milliseconds()})
	}
	w.do(history.Op{Kind: history.ReadLease, Key: name(someone(), w.random.Int64N(12))})
}
