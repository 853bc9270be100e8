package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

func streamGroup() engine.Group {
	const decided, changes, silent = engine.OneWinner, writes | compound, engine.NoEvent
	const limits, streams = "MAXLEN|MINID threshold [LIMIT count]", "[COUNT count] [BLOCK milliseconds] "
	const readFrom = "STREAMS key [key ...] id [id ...]"
	return engine.Group{Name: "stream", Summary: "Every write is decided on one node, so ids only rise, and each entry goes to one consumer of a group.", Route: engine.ToKeys, Level: raftfsm.Level2, Events: pubsub.Streams, Rows: []engine.Row{
		{Name: "XADD", Form: "key [NOMKSTREAM] [" + limits + "] id field value [field value ...]", Keys: engine.OneKey, Traits: adds | forEach, Agreement: decided, Run: xadd,
			Summary: "Adds an entry, and returns its id. An id of * takes the next."},
		{Name: "XTRIM", Form: "key " + limits, Keys: engine.OneKey, Traits: writes, Agreement: decided, Run: xtrim,
			Summary: "Removes the oldest entries, and returns how many. With ~ before the threshold it removes whole blocks."},
		{Name: "XDEL", Form: "key id [id ...]", Keys: engine.OneKey, Traits: changes, Agreement: decided, Run: xdel,
			Summary: "Removes entries, and returns how many there were."},
		{Name: "XSETID", Form: "key id [ENTRIESADDED count] [MAXDELETEDID id]", Keys: engine.OneKey, Traits: adds, Agreement: decided, Run: xsetID,
			Summary: "Sets the last id that the stream has given out."},
		{Name: "XLEN", Form: "key", Keys: engine.OneKey, Traits: reads, Run: length(crdt.Stream),
			Summary: "Returns the number of entries."},
		{Name: "XRANGE", Form: "key start end [COUNT count]", Keys: engine.OneKey, Traits: reads, Run: xrange(false),
			Summary: "Returns the entries within two ids."},
		{Name: "XREVRANGE", Form: "key end start [COUNT count]", Keys: engine.OneKey, Traits: reads, Run: xrange(true),
			Summary: "Is XRANGE, last first."},
		{Name: "XREAD", Form: streams + readFrom, Keys: engine.StreamKeys, Traits: reads | compound, Run: xread(false), Wait: awaitEntries(false),
			Summary: "Returns the entries after some ids, and with BLOCK waits for one. The id $ is the last, and + is the one before it."},
		{Name: "XREADGROUP", Form: "GROUP group consumer " + streams + "[NOACK] " + readFrom, Keys: engine.StreamKeys, Traits: changes, Agreement: decided, Event: silent, Run: xread(true), Wait: awaitEntries(true),
			Summary: "With the id >, delivers entries that the group has not had. With another, returns those that are pending with the consumer."},
		{Name: "XACK", Form: "key group id [id ...]", Keys: engine.OneKey, Traits: changes, Agreement: decided, Event: silent, Run: xack,
			Summary: "Ends the pending of entries, and returns how many there were."},
		{Name: "XPENDING", Form: "key group [[IDLE milliseconds] start end count [consumer]]", Keys: engine.OneKey, Traits: reads, Run: xpending,
			Summary: "Sums up a group's pending entries, or lists some."},
		{Name: "XCLAIM", Form: "key group consumer milliseconds id [id ...] [IDLE ms] [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]", Keys: engine.OneKey, Traits: changes, Agreement: decided, Event: silent, Run: xclaim,
			Summary: "Gives a consumer the entries that have been pending for so long."},
		{Name: "XAUTOCLAIM", Form: "key group consumer milliseconds start [COUNT count] [JUSTID]", Keys: engine.OneKey, Traits: changes, Agreement: decided, Event: silent, Run: xautoClaim,
			Summary: "Is XCLAIM for the pending entries from an id on."},
		{Name: "XGROUP CREATE", Form: "key group id [MKSTREAM] [ENTRIESREAD count]", Keys: engine.OneKey, Traits: adds, Agreement: decided, Run: createGroup,
			Summary: "Makes a group that will get the entries after an id; $ is the last."},
		{Name: "XGROUP SETID", Form: "key group id [ENTRIESREAD count]", Keys: engine.OneKey, Traits: writes, Agreement: decided, Run: setGroupID,
			Summary: "Sets the last id that a group has had."},
		{Name: "XGROUP DESTROY", Form: "key group", Keys: engine.OneKey, Traits: writes, Agreement: decided, Run: destroyGroup,
			Summary: "Removes a group."},
		{Name: "XGROUP CREATECONSUMER", Form: "key group consumer", Keys: engine.OneKey, Traits: adds, Agreement: decided, Run: createConsumer,
			Summary: "Adds a consumer."},
		{Name: "XGROUP DELCONSUMER", Form: "key group consumer", Keys: engine.OneKey, Traits: writes, Agreement: decided, Run: deleteConsumer,
			Summary: "Removes a consumer, and returns how many pending entries went with it."},
		{Name: "XINFO STREAM", Form: "key [FULL [COUNT count]]", Keys: engine.OneKey, Traits: reads, Run: describeStream,
			Summary: "Describes a stream."},
		{Name: "XINFO GROUPS", Form: "key", Keys: engine.OneKey, Traits: reads, Run: describeGroups,
			Summary: "Describes a stream's groups."},
		{Name: "XINFO CONSUMERS", Form: "key group", Keys: engine.OneKey, Traits: reads, Run: describeConsumers,
			Summary: "Describes a group's consumers."},
	}}
}

// lookupStream returns a key that is a stream or is unset.
func lookupStream(c *engine.Context, name []byte) (crdt.StreamView, error) {
	o, err := c.Lookup(name, crdt.Stream)
	if err != nil {
		return crdt.StreamView{}, err
	}
	return o.Stream(), nil
}

// editStream makes a write that is accepted when room is short, so that consumers can go on draining a stream.
func editStream(c *engine.Context, name []byte, edit func(crdt.StreamView, *crdt.Change) error) error {
	return c.Shrink(name, crdt.Stream, func(o *crdt.Object, change *crdt.Change) error { return edit(o.Stream(), change) })
}

func replyEntry(c *engine.Context, e crdt.StreamEntry) {
	c.Out.Array(2)
	replyID(c, e.ID)
	c.Out.Array(e.Len())
	for word := range e.Words {
		c.Out.Bulk(word)
	}
}

// replyEntries writes those with places in [from, to).
func replyEntries(c *engine.Context, s crdt.StreamView, from, to int, reverse bool) error {
	c.Out.Array(to - from)
	for e := range s.Entries(from, to, reverse) {
		replyEntry(c, e)
		if err := checkReply(c); err != nil {
			return err
		}
	}
	return nil
}

func xrange(reverse bool) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		first, last, err := parseRange(args[1+btoi(reverse)], args[2-btoi(reverse)])
		most := int64(orAll(0))
		for options := args[3:]; len(options) > 0 && err == nil; options = options[2:] {
			if len(options) < 2 || !engine.Is(options[0], "COUNT") {
				return engine.ErrSyntax
			}
			most, err = integer(options[1])
		}
		if err != nil {
			return err
		}
		s, err := lookupStream(c, args[0])
		if err != nil || s.Exists() && most <= 0 {
			c.Out.NullArray()
			return err
		}
		from, to := s.Before(first), s.Through(last)
		n := max(min(to-from, int(most)), 0)
		from = either(reverse, to-n, from)
		return replyEntries(c, s, from, from+n, reverse)
	}
}

func parseXAdd(args [][]byte) (t trimming, wanted wantedID, words [][]byte, err error) {
	words, err = t.parse(args, true)
	if err == nil && len(words) > 0 {
		wanted, err = parseWantedID(words[0])
		words = words[1:]
	}
	if err == nil {
		err = t.check(true)
	}
	switch {
	case err != nil:
	case len(words) == 0 || len(words)%2 != 0:
		err = engine.ErrArity
	case wanted == wantedID{}:
		err = engine.Failf("The ID specified in XADD must be greater than 0-0")
	}
	return t, wanted, words, err
}

func xadd(c *engine.Context, args [][]byte) error {
	t, wanted, words, err := parseXAdd(args[1:])
	if err != nil {
		return err
	}
	err = c.Change(args[0], crdt.Stream, func(o *crdt.Object, change *crdt.Change) error {
		s := o.Stream()
		if t.noNewStream && !s.Exists() {
			c.Out.Null()
			return nil
		}
		stamp := either(c.Rivalled(), max(uint32(change.Origin()), 1), 0)
		id, err := wanted.after(s.History().Last, uint64(c.NowMs()), stamp)
		if err == nil {
			s.Add(change, id, words)
			replyID(c, id)
		}
		return err
	})
	if err == nil && (t.byLength || t.byID) {
		_, err = t.apply(c, args[0])
	}
	return err
}

// countEach makes one write for each id, and replies with how many of those found something. A key
// that does not suit gets 0 before the ids are read, as in Redis.
func countEach(c *engine.Context, name []byte, args [][]byte, suits func(crdt.StreamView) bool, edit func(crdt.StreamView, *crdt.Change, crdt.StreamID) bool) error {
	o, err := c.Open(name, crdt.Stream)
	if err != nil || !suits(o.Stream()) {
		return replyCount(c, 0, err)
	}
	ids, err := parseIDs(args)
	found := 0
	for i := 0; i < len(ids) && err == nil; i++ {
		err = editStream(c, name, func(s crdt.StreamView, change *crdt.Change) error {
			found += btoi(edit(s, change, ids[i]))
			return nil
		})
	}
	return replyCount(c, found, err)
}

func xdel(c *engine.Context, args [][]byte) error {
	return countEach(c, args[0], args[1:], crdt.StreamView.Exists, crdt.StreamView.Delete)
}

// parseHistory reads the arguments of XSETID. added is negative if it was not given.
func parseHistory(args [][]byte) (last, maxDeleted crdt.StreamID, added int64, err error) {
	added = -1
	last, err = parseID(args[0], 0)
	for options := args[1:]; len(options) > 0 && err == nil; options = options[min(2, len(options)):] {
		switch {
		case len(options) > 1 && engine.Is(options[0], "ENTRIESADDED"):
			added, err = integer(options[1])
			if added < 0 {
				err = engine.Failf("entries_added must be positive")
			}
		case len(options) > 1 && engine.Is(options[0], "MAXDELETEDID"):
			maxDeleted, err = parseID(options[1], 0)
			if last.Compare(maxDeleted) < 0 {
				err = engine.Failf("The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	return last, maxDeleted, added, err
}

func xsetID(c *engine.Context, args [][]byte) error {
	last, maxDeleted, added, err := parseHistory(args[1:])
	if err != nil {
		return err
	}
	return c.OK(editStream(c, args[0], func(s crdt.StreamView, change *crdt.Change) error {
		h := s.History()
		switch {
		case !s.Exists():
			return errNoKey
		case last.Compare(s.TopID()) < 0:
			return engine.Failf("The ID specified in XSETID is smaller than the target stream top item")
		case last.Compare(h.MaxDeleted) < 0:
			return engine.Failf("The ID specified in XSETID is smaller than current max_deleted_entry_id")
		case added >= 0 && added < int64(s.Len()):
			return engine.Failf("The entries_added specified in XSETID is smaller than the target stream length")
		}
		h.Last, h.Added = last, either(added < 0, h.Added, uint64(added))
		h.MaxDeleted = either(maxDeleted == crdt.StreamID{}, h.MaxDeleted, maxDeleted)
		s.SetHistory(change, h)
		return nil
	}))
}
