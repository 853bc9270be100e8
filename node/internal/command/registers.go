package command

import "github.com/sluicedb/sluice/crdt"

// storeStamped serves the commands whose form is "key value ts".
func storeStamped(t crdt.Type, store func(*crdt.Key, *crdt.Change, crdt.Stamped)) handler {
	return func(c *Client, args [][]byte) error {
		ts, err := unsigned("ts", args[2])
		if err != nil {
			return err
		}
		return c.add(t, args[0], func(k *crdt.Key, change *crdt.Change) { store(k, change, crdt.Stamped{Value: args[1], Time: ts}) })
	}
}

func (c *Client) stamped(s crdt.Stamped) {
	c.out.Array(2)
	c.out.Bulk(s.Value)
	c.out.Uint(s.Time)
}

func tregGet(c *Client, args [][]byte) error {
	return c.read(crdt.TReg, args[0], func(k *crdt.Key) { c.stamped(crdt.TRegGet(k)) })
}

func mvregSet(c *Client, args [][]byte) error {
	return c.add(crdt.MVReg, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.MVRegSet(k, change, args[1]) })
}

func mvregGet(c *Client, args [][]byte) error {
	return c.read(crdt.MVReg, args[0], func(k *crdt.Key) { c.bulks(crdt.MVRegGet(k)) })
}
