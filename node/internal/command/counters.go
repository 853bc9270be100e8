package command

import "github.com/sluicedb/sluice/crdt"

func gcountInc(c *Client, args [][]byte) error {
	n, err := unsigned("n", args[1])
	if err != nil {
		return err
	}
	return c.add(crdt.GCount, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.GCountInc(k, change, n) })
}

func gcountGet(c *Client, args [][]byte) error {
	return c.read(crdt.GCount, args[0], func(k *crdt.Key) { c.out.Uint(crdt.GCountGet(k)) })
}

func pncountStep(step func(*crdt.Key, *crdt.Change, int64) error) handler {
	return func(c *Client, args [][]byte) error {
		n, err := signed("n", args[1])
		if err != nil {
			return err
		}
		return c.ok(c.session.Write(c.key(crdt.PNCount, args[0]), func(k *crdt.Key, change *crdt.Change) error {
			return step(k, change, n)
		}))
	}
}

func pncountGet(c *Client, args [][]byte) error {
	return c.read(crdt.PNCount, args[0], func(k *crdt.Key) { c.out.Int(crdt.PNCountGet(k)) })
}
