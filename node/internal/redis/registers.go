package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// storeStamped serves the commands whose form is "key value ts".
func storeStamped(t crdt.Type, store func(*crdt.Key, *crdt.Change, crdt.Stamped)) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		ts, err := engine.Unsigned("ts", args[2])
		if err != nil {
			return err
		}
		return addTo(c, t, args[0], func(k *crdt.Key, change *crdt.Change) { store(k, change, crdt.Stamped{Value: args[1], Time: ts}) })
	}
}

func replyStamped(c *engine.Context, s crdt.Stamped) {
	c.Out.Array(2)
	c.Out.Bulk(s.Value)
	c.Out.Uint(s.Time)
}

func tregGet(c *engine.Context, args [][]byte) error {
	return readKey(c, crdt.TReg, args[0], func(k *crdt.Key) { replyStamped(c, crdt.TRegGet(k)) })
}

func mvregSet(c *engine.Context, args [][]byte) error {
	return addTo(c, crdt.MVReg, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.MVRegSet(k, change, args[1]) })
}

func mvregGet(c *engine.Context, args [][]byte) error {
	return readKey(c, crdt.MVReg, args[0], func(k *crdt.Key) { engine.Bulks(c.Out, crdt.MVRegGet(k)) })
}
