package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/storage"
)

// usesGroup has the commands that show what --maxmemory-policy goes by.
func usesGroup() engine.Group {
	return engine.Group{Name: "generic", Route: engine.ToKeys, Traits: reads | engine.Peeks, Rows: []engine.Row{
		{Name: "OBJECT IDLETIME", Form: "key", Keys: engine.OneKey, Run: objectIdleTime,
			Summary: "Returns the seconds since the key was last used on any node, or null. It needs a --maxmemory-policy that evicts, and not by LFU."},
		{Name: "OBJECT FREQ", Form: "key", Keys: engine.OneKey, Run: objectFreq,
			Summary: "Returns the key's logarithmic count of uses on all nodes, or null. It needs an LFU --maxmemory-policy."},
	}}
}

func objectIdleTime(c *engine.Context, args [][]byte) error {
	return replyOfUse(c, args[0], func(use storage.Use) (int64, error) {
		switch policy := c.Session.Policy(); {
		case policy.ByFrequency():
			return 0, engine.Failf("An LFU maxmemory policy is selected, idle time not tracked. Use OBJECT FREQ")
		case !policy.Evicts():
			return 0, engine.Failf("No maxmemory policy that evicts is selected, idle time not tracked. Start the nodes with a --maxmemory-policy")
		}
		return max(c.NowMs()-use.Last, 0) / 1000, nil
	})
}

func objectFreq(c *engine.Context, args [][]byte) error {
	return replyOfUse(c, args[0], func(use storage.Use) (int64, error) {
		if !c.Session.Policy().ByFrequency() {
			return 0, engine.Failf("An LFU maxmemory policy is not selected, access frequency not tracked. Start the nodes with an LFU --maxmemory-policy")
		}
		return int64(use.FrequencyAt(c.NowMs())), nil
	})
}

// replyOfUse replies with a figure of a key's use, or with null if the key is unset.
func replyOfUse(c *engine.Context, name []byte, figure func(storage.Use) (int64, error)) error {
	id := c.Key(crdt.Redis, name)
	use := c.Session.UseOf(id) // first, since bringing a key in from the disk gives it a Use if it had none
	o, err := c.Lookup(name, engine.AnyKind)
	if err != nil {
		return err
	}
	if o.Kind == crdt.None {
		c.Out.Null()
		return nil
	}
	if use.Last == 0 {
		use = storage.Use{Last: c.NowMs()}
	}
	n, err := figure(use)
	return replyCount(c, int(n), err)
}
