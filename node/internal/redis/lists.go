package redis

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

var errNoKey = engine.Failf("no such key")

func listGroup() engine.Group {
	const decided, moves = engine.OneWinner, adds | compound
	const pushed, sides, several = "key element [element ...]", "source destination LEFT|RIGHT LEFT|RIGHT", "numkeys key [key ...] LEFT|RIGHT [COUNT count]"
	return engine.Group{Name: "list", Summary: "Concurrent pushes all stay, and each writer's keep their order.", Route: engine.ToKeys, Level: raftfsm.Level2, Events: pubsub.Lists, Rows: []engine.Row{
		{Name: "LPUSH", Form: pushed, Keys: engine.OneKey, Traits: adds, Agreement: engine.Length, Run: push(crdt.Left, false),
			Summary: "Adds elements at the head, and returns the length."},
		{Name: "RPUSH", Form: pushed, Keys: engine.OneKey, Traits: adds, Agreement: engine.Length, Run: push(crdt.Right, false),
			Summary: "Adds elements at the tail, and returns the length."},
		{Name: "LPUSHX", Form: pushed, Keys: engine.OneKey, Traits: adds, Agreement: decided, Event: "lpush", Run: push(crdt.Left, true),
			Summary: "Is LPUSH if the list exists."},
		{Name: "RPUSHX", Form: pushed, Keys: engine.OneKey, Traits: adds, Agreement: decided, Event: "rpush", Run: push(crdt.Right, true),
			Summary: "Is RPUSH if the list exists."},
		{Name: "LPOP", Form: "key [count]", Keys: engine.OneKey, Traits: writes, Agreement: decided, Run: pop(crdt.Left),
			Summary: "Removes and returns the first elements."},
		{Name: "RPOP", Form: "key [count]", Keys: engine.OneKey, Traits: writes, Agreement: decided, Run: pop(crdt.Right),
			Summary: "Removes and returns the last elements."},
		{Name: "LMPOP", Form: several, Keys: engine.CountedKeys, Traits: writes | compound, Agreement: decided, Run: fromLists.popSeveral,
			Summary: "Pops from the first of the lists that exists."},
		{Name: "LMOVE", Form: sides, Keys: engine.TwoKeys, Traits: moves, Agreement: decided, Run: lmove,
			Summary: "Pops an element and pushes it, as one write."},
		{Name: "RPOPLPUSH", Form: "source destination", Keys: engine.TwoKeys, Traits: moves, Agreement: decided, Run: rpopLPush,
			Summary: "Is LMOVE with RIGHT LEFT."},
		{Name: "BLPOP", Form: "key [key ...] timeout", Keys: engine.AllButLast, Traits: writes | compound, Agreement: decided, Run: fromLists.popFirst(crdt.Left), Wait: fromLists.awaitFirst,
			Summary: "Is LPOP from the first of the lists that exists, and waits for one."},
		{Name: "BRPOP", Form: "key [key ...] timeout", Keys: engine.AllButLast, Traits: writes | compound, Agreement: decided, Run: fromLists.popFirst(crdt.Right), Wait: fromLists.awaitFirst,
			Summary: "Is RPOP from the first of the lists that exists, and waits for one."},
		{Name: "BLMPOP", Form: "timeout " + several, Keys: engine.LaterCountedKeys, Traits: writes | compound, Agreement: decided, Run: fromLists.popSeveralTimed, Wait: fromLists.awaitSeveral,
			Summary: "Is LMPOP, and waits for an element."},
		{Name: "BLMOVE", Form: sides + " timeout", Keys: engine.TwoKeys, Traits: moves, Agreement: decided, Run: lmove, Wait: awaitMove,
			Summary: "Is LMOVE, and waits for an element."},
		{Name: "BRPOPLPUSH", Form: "source destination timeout", Keys: engine.TwoKeys, Traits: moves, Agreement: decided, Run: rpopLPush, Wait: awaitMove,
			Summary: "Is RPOPLPUSH, and waits for an element."},
		{Name: "LLEN", Form: "key", Keys: engine.OneKey, Traits: reads, Run: length(crdt.List),
			Summary: "Returns the number of elements."},
		{Name: "LRANGE", Form: "key start stop", Keys: engine.OneKey, Traits: reads, Run: lrange,
			Summary: "Returns the elements within two indexes."},
		{Name: "LINDEX", Form: "key index", Keys: engine.OneKey, Traits: reads, Run: lindex,
			Summary: "Returns one element, or null."},
		{Name: "LPOS", Form: "key element [RANK rank] [COUNT count] [MAXLEN len]", Keys: engine.OneKey, Traits: reads, Run: lpos,
			Summary: "Returns the indexes at which an element lies."},
		{Name: "LSET", Form: "key index element", Keys: engine.OneKey, Traits: adds, Agreement: decided, Run: lset,
			Summary: "Replaces one element."},
		{Name: "LINSERT", Form: "key BEFORE|AFTER pivot element", Keys: engine.OneKey, Traits: adds, Agreement: decided, Run: linsert,
			Summary: "Adds an element beside another, and returns the length."},
		{Name: "LREM", Form: "key count element", Keys: engine.OneKey, Traits: writes, Agreement: decided, Run: lrem,
			Summary: "Removes elements that are equal to one, and returns how many."},
		{Name: "LTRIM", Form: "key start stop", Keys: engine.OneKey, Traits: writes, Agreement: decided, Options: trimAgreement, Run: ltrim,
			Summary: "Keeps only the elements within two indexes."},
	}}
}

func push(end crdt.End, onlyIfExists bool) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		return c.Change(args[0], crdt.List, func(o *crdt.Object, change *crdt.Change) error {
			if onlyIfExists && o.Kind == crdt.None {
				return replyCount(c, 0, nil)
			}
			o.Push(change, end, args[1:])
			return replyCount(c, o.Len()+len(args)-1, nil)
		})
	}
}

// takeElements removes n elements, which are there, from an end of a list, and writes each.
func takeElements(c *engine.Context, o *crdt.Object, change *crdt.Change, end crdt.End, n int) {
	size := o.Len()
	from := either(end == crdt.Left, 0, size-n)
	for text := range o.Texts(from, from+n, end) {
		c.Out.Bulk(text)
	}
	o.Trim(change, either(end == crdt.Left, n, 0), either(end == crdt.Left, size, size-n))
}

func pop(end crdt.End) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		if len(args) > 2 {
			return engine.ErrArity
		}
		n, err := popCount(args)
		if err != nil {
			return err
		}
		return c.Shrink(args[0], crdt.List, func(o *crdt.Object, change *crdt.Change) error {
			counted, n := len(args) == 2, min(n, o.Len())
			switch {
			case o.Kind == crdt.None && counted:
				c.Out.NullArray()
			case o.Kind == crdt.None:
				c.Out.Null()
			case counted:
				c.Out.Array(n)
			}
			takeElements(c, o, change, end, n)
			return nil
		})
	}
}

func lmove(c *engine.Context, args [][]byte) error {
	from, to, err := parseSides(args[2:])
	if err != nil {
		return err
	}
	return moveElement(c, args[:2], args[4:], from, to)
}

func rpopLPush(c *engine.Context, args [][]byte) error {
	return moveElement(c, args[:2], args[2:], crdt.Right, crdt.Left)
}

func parseSides(words [][]byte) (from, to crdt.End, err error) {
	from, err = fromLists.parseEnd(words[0])
	if err == nil {
		to, err = fromLists.parseEnd(words[1])
	}
	return from, to, err
}

// moveElement takes the timeout of a blocking form only to check it.
func moveElement(c *engine.Context, keys, timeout [][]byte, from, to crdt.End) error {
	if len(timeout) > 0 {
		if _, err := parseTimeout(timeout[0]); err != nil {
			return err
		}
	}
	o, err := c.Open(keys[0], crdt.List)
	if err != nil || o.Kind == crdt.None {
		c.Out.Null()
		return err
	}
	moved := [][]byte{bytes.Clone(elementAt(o, either(from == crdt.Left, 0, o.Len()-1)))}
	c.AsOwn(either(to == crdt.Left, "lpush", "rpush"))
	err = c.Change(keys[1], crdt.List, func(o *crdt.Object, change *crdt.Change) error {
		o.Push(change, to, moved)
		return nil
	})
	if err != nil {
		return err
	}
	return fromLists.take(c, keys[0], from, 1, false)
}

func elementAt(o *crdt.Object, i int) (text []byte) {
	for text = range o.Texts(i, i+1, crdt.Left) {
		break
	}
	return text
}

// indexRange returns the places [from, to) that two indexes include.
func indexRange(start, stop int64, size int) (from, to int) {
	n := int64(size)
	start, stop = max(either(start < 0, n+start, start), 0), min(either(stop < 0, n+stop, stop), n-1)
	if start > stop {
		return 0, 0
	}
	return int(start), int(stop) + 1
}

// placeOf returns the place of the element that an argument gives the index of, or a negative number if there is none.
func placeOf(arg []byte, size int) (int, error) {
	index, err := integer(arg)
	place := either(index < 0, int64(size)+index, index)
	return int(either(place < int64(size), place, -1)), err
}

func lrange(c *engine.Context, args [][]byte) error {
	start, stop, err := integerPair(args[1], args[2])
	if err != nil {
		return err
	}
	o, err := c.Lookup(args[0], crdt.List)
	if err != nil {
		return err
	}
	from, to := indexRange(start, stop, o.Len())
	c.Out.Array(to - from)
	for text := range o.Texts(from, to, crdt.Left) {
		c.Out.Bulk(text)
		if err := checkReply(c); err != nil {
			return err
		}
	}
	return nil
}

func lindex(c *engine.Context, args [][]byte) error {
	o, err := c.Lookup(args[0], crdt.List)
	place := -1
	if err == nil && o.Kind != crdt.None {
		place, err = placeOf(args[1], o.Len())
	}
	if err != nil || place < 0 {
		c.Out.Null()
		return err
	}
	c.Out.Bulk(elementAt(o, place))
	return nil
}

func lset(c *engine.Context, args [][]byte) error {
	return c.OK(c.Change(args[0], crdt.List, func(o *crdt.Object, change *crdt.Change) error {
		switch place, err := placeOf(args[1], o.Len()); {
		case o.Kind == crdt.None:
			return errNoKey
		case err != nil:
			return err
		case place < 0:
			return engine.Failf("index out of range")
		default:
			o.SetAt(change, place, args[2])
			return nil
		}
	}))
}

func ltrim(c *engine.Context, args [][]byte) error {
	start, stop, err := integerPair(args[1], args[2])
	if err != nil {
		return err
	}
	return c.OK(c.Shrink(args[0], crdt.List, func(o *crdt.Object, change *crdt.Change) error {
		from, to := indexRange(start, stop, o.Len())
		o.Trim(change, from, to)
		if o.Kind != crdt.None && change.Empty() { // Redis announces that too
			c.Announce(pubsub.Event{Class: pubsub.Lists, Name: "ltrim"}, args[0])
		}
		return nil
	}))
}
