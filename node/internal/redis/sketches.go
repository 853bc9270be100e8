package redis

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/crdt/hll"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

var (
	errNotSketch     = &admin.Error{Code: "WRONGTYPE", Message: "Key is not a valid HyperLogLog string value."}
	errCorruptSketch = &admin.Error{Code: "INVALIDOBJ", Message: "Corrupted HLL object detected"}
)

func sketchGroup() engine.Group {
	return engine.Group{Name: "hyperloglog", Summary: "A string that estimates how many distinct elements it has been given. Concurrent additions give the union.",
		Route: engine.ToKeys, Events: pubsub.Strings, Level: raftfsm.Level2, Rows: []engine.Row{
			{Name: "PFADD", Form: "key [element ...]", Keys: engine.OneKey, Traits: adds, Agreement: engine.Altered, Run: pfAdd,
				Summary: "Adds elements, and returns 1 if the estimate may have changed."},
			{Name: "PFCOUNT", Form: "key [key ...]", Keys: engine.AllKeys, Traits: reads | compound, Run: pfCount,
				Summary: "Estimates the elements of one HyperLogLog, or of the union of several."},
			{Name: "PFMERGE", Form: "destination [source ...]", Keys: engine.AllKeys, Traits: adds | compound, Event: "pfadd", Run: pfMerge,
				Summary: "Adds the elements of some HyperLogLogs to another."},
		}}
}

// inRedisWords words a failure to read a sketch.
func inRedisWords(err error) error {
	switch {
	case errors.Is(err, hll.ErrNotSketch):
		return errNotSketch
	case errors.Is(err, hll.ErrCorrupt):
		return errCorruptSketch
	}
	return err
}

func raiseSketch(c *engine.Context, name []byte, registers []hll.Register) (changed bool, err error) {
	err = c.Change(name, crdt.String, func(o *crdt.Object, change *crdt.Change) (err error) {
		changed, err = o.RaiseSketch(change, registers)
		return inRedisWords(err)
	})
	return changed, err
}

func pfAdd(c *engine.Context, args [][]byte) error {
	c.Session.Spend(len(args))
	registers := make([]hll.Register, 0, 16)
	for _, element := range args[1:] {
		registers = append(registers, hll.Of(element))
	}
	changed, err := raiseSketch(c, args[0], registers)
	return replyCount(c, btoi(changed), err)
}

func unionOfSketches(c *engine.Context, names [][]byte) (*hll.Registers, error) {
	all := new(hll.Registers)
	for _, name := range names {
		o, err := c.Lookup(name, crdt.String)
		if err == nil {
			c.Session.Spend(hll.Size / crdt.BytesPerWork)
			err = inRedisWords(o.MergeSketchInto(all))
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func pfCount(c *engine.Context, names [][]byte) error {
	if len(names) > 1 {
		all, err := unionOfSketches(c, names)
		if err == nil {
			c.Out.Int(all.Count())
		}
		return err
	}
	o, err := c.Lookup(names[0], crdt.String)
	if err != nil {
		return err
	}
	n, err := o.CountSketch()
	return replyCount(c, int(n), inRedisWords(err))
}

func pfMerge(c *engine.Context, names [][]byte) error {
	all, err := unionOfSketches(c, names)
	if err != nil {
		return err
	}
	changed, err := raiseSketch(c, names[0], all.Raised())
	if err == nil && !changed { // Redis announces it all the same
		c.Announce(pubsub.Event{Class: pubsub.Strings, Name: "pfadd"}, names[0])
	}
	return c.OK(err)
}
