package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

func gcountInc(c *engine.Context, args [][]byte) error {
	n, err := engine.Unsigned("n", args[1])
	if err != nil {
		return err
	}
	return addTo(c, crdt.GCount, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.GCountInc(k, change, n) })
}

func gcountGet(c *engine.Context, args [][]byte) error {
	return readKey(c, crdt.GCount, args[0], func(k *crdt.Key) { c.Out.Uint(crdt.GCountGet(k)) })
}

func pncountStep(step func(*crdt.Key, *crdt.Change, int64) error) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		n, err := engine.Signed("n", args[1])
		if err != nil {
			return err
		}
		return c.OK(c.Session.Write(c.Key(crdt.PNCount, args[0]), func(k *crdt.Key, change *crdt.Change) error {
			return step(k, change, n)
		}))
	}
}

func pncountGet(c *engine.Context, args [][]byte) error {
	return readKey(c, crdt.PNCount, args[0], func(k *crdt.Key) { c.Out.Int(crdt.PNCountGet(k)) })
}
