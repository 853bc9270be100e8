package command

import (
	"math"

	"github.com/sluicedb/sluice/crdt"
)

// slowPairs is how many pairs a command may print with the database locked.
const slowPairs = 256

func tlogGet(c *Client, args [][]byte) error {
	count, err := optionalNumber("count", args[1:], math.MaxInt)
	if err != nil {
		return err
	}
	slow := func(k *crdt.Key) bool { return min(count, crdt.TLogSize(k)) > slowPairs }
	return c.readMuch(crdt.TLog, args[0], slow, func(k *crdt.Key) {
		n := min(count, crdt.TLogSize(k))
		c.out.Array(n)
		for pair := range crdt.TLogGet(k, n) {
			c.stamped(pair)
		}
	})
}

func tlogSize(c *Client, args [][]byte) error {
	return c.read(crdt.TLog, args[0], func(k *crdt.Key) { c.out.Int(int64(crdt.TLogSize(k))) })
}

func tlogCutoff(c *Client, args [][]byte) error {
	return c.read(crdt.TLog, args[0], func(k *crdt.Key) { c.out.Uint(crdt.TLogCutoff(k)) })
}

func tlogTrim(argName string, trim func(*crdt.Key, *crdt.Change, uint64)) handler {
	return func(c *Client, args [][]byte) error {
		n, err := unsigned(argName, args[1])
		if err != nil {
			return err
		}
		return c.remove(crdt.TLog, args[0], func(k *crdt.Key, change *crdt.Change) { trim(k, change, n) })
	}
}

func tlogClear(c *Client, args [][]byte) error { return c.remove(crdt.TLog, args[0], crdt.TLogClear) }
