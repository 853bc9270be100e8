package redis

import (
	"math"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

func tlogGet(c *engine.Context, args [][]byte) error {
	count, err := engine.OptionalNumber("count", args[1:], math.MaxInt)
	if err != nil {
		return err
	}
	return readKey(c, crdt.TLog, args[0], func(k *crdt.Key) {
		n := min(count, crdt.TLogSize(k))
		c.Out.Array(n)
		for pair := range crdt.TLogGet(k, n) {
			replyStamped(c, pair)
		}
	})
}

func tlogSize(c *engine.Context, args [][]byte) error {
	return readKey(c, crdt.TLog, args[0], func(k *crdt.Key) { c.Out.Int(int64(crdt.TLogSize(k))) })
}

func tlogCutoff(c *engine.Context, args [][]byte) error {
	return readKey(c, crdt.TLog, args[0], func(k *crdt.Key) { c.Out.Uint(crdt.TLogCutoff(k)) })
}

func tlogTrim(argName string, trim func(*crdt.Key, *crdt.Change, uint64)) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		n, err := engine.Unsigned(argName, args[1])
		if err != nil {
			return err
		}
		return removeFrom(c, crdt.TLog, args[0], func(k *crdt.Key, change *crdt.Change) { trim(k, change, n) })
	}
}

func tlogClear(c *engine.Context, args [][]byte) error {
	return removeFrom(c, crdt.TLog, args[0], crdt.TLogClear)
}
