package redis

import (
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// streamRead is one XREAD or XREADGROUP.
type streamRead struct {
	grouped         bool
	group, consumer []byte
	most            int // entries of each stream
	blocks, noAck   bool
	timeout         time.Duration
	keys, ids       [][]byte
}

func parseStreamRead(args [][]byte, grouped bool) (r streamRead, err error) {
	r.most = orAll(0)
	for len(args) > 0 && r.keys == nil && err == nil {
		args, err = r.takeOption(args, grouped)
	}
	switch {
	case err != nil:
	case r.keys == nil:
		err = engine.ErrSyntax
	case grouped && !r.grouped:
		err = engine.Failf("Missing GROUP option for XREADGROUP")
	}
	return r, err
}

// takeOption returns the words after the first option.
func (r *streamRead) takeOption(args [][]byte, grouped bool) (rest [][]byte, err error) {
	word, rest := args[0], args[1:]
	onlyInGroup := func(option string) error {
		return either(grouped, nil, engine.Failf("The %s option is only supported by XREADGROUP. You called XREAD instead.", option))
	}
	switch {
	case engine.Is(word, "BLOCK") && len(rest) > 0:
		ms, ok := crdt.ParseInt(rest[0])
		if !ok {
			return nil, engine.Failf("timeout is not an integer or out of range")
		}
		r.blocks = true
		r.timeout, err = timeoutOf(float64(ms))
		return rest[1:], err
	case engine.Is(word, "COUNT") && len(rest) > 0:
		n, err := integer(rest[0])
		r.most = orAll(int(max(n, 0)))
		return rest[1:], err
	case engine.Is(word, "STREAMS") && len(rest)%2 != 0:
		return nil, engine.Failf("Unbalanced '%s' list of streams: for each stream key an ID or '%s' must be specified.",
			either(grouped, "xreadgroup", "xread"), either(grouped, ">", "$"))
	case engine.Is(word, "STREAMS") && len(rest) > 0:
		r.keys, r.ids = rest[:len(rest)/2], rest[len(rest)/2:]
		return nil, nil
	case engine.Is(word, "GROUP") && len(rest) > 1:
		r.grouped, r.group, r.consumer = true, rest[0], rest[1]
		return rest[2:], onlyInGroup("GROUP")
	case engine.Is(word, "NOACK"):
		r.noAck = true
		return rest, onlyInGroup("NOACK")
	}
	return nil, engine.ErrSyntax
}

// readStart is where a read of one stream begins.
type readStart struct {
	after    crdt.StreamID
	history  bool // it is of the consumer's pending entries
	unread   int  // entries after that id, unless it is history
	newcomer bool // the group does not know the consumer
}

// start looks at the i-th stream.
func (r *streamRead) start(c *engine.Context, i int) (at readStart, err error) {
	o, err := c.Open(r.keys[i], crdt.Stream)
	if err != nil {
		return at, err
	}
	s := o.Stream()
	g, found := s.Group(r.group)
	switch id := string(r.ids[i]); {
	case r.grouped && !found:
		err = admin.Errorf(codeNoGroup, "%s in XREADGROUP with GROUP option", errNoKeyOrGroup(r.keys[i], r.group).Message)
	case id == "$" && r.grouped:
		err = engine.Failf("The $ ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by specifying a proper ID, " +
			"or use the > ID to get new messages. The $ ID would just return an empty result set.")
	case id == "$", id == "+" && !r.grouped && s.Len() == 0:
		at.after = s.History().Last
	case id == "+" && !r.grouped:
		at.after, _ = s.TopID().Previous()
	case id == ">" && !r.grouped:
		err = engine.Failf("The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case id == ">":
		at.after = g.Last
	default:
		at.after, err = parseID(r.ids[i], 0)
		at.history = r.grouped
	}
	if r.grouped && found {
		_, known := g.Consumer(r.consumer)
		at.newcomer = !known
	}
	at.unread = s.Len() - s.Through(at.after)
	return at, err
}

func xread(grouped bool) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		r, err := parseStreamRead(args, grouped)
		if err != nil {
			return err
		}
		var served []int
		var active []bool
		taken := map[string]int{} // by the earlier mentions of a stream that is named twice
		for i := range r.keys {
			at, err := r.start(c, i)
			if err != nil {
				return err
			}
			if grouped && !at.history && len(r.keys) > 1 {
				at.unread -= taken[string(r.keys[i])]
				taken[string(r.keys[i])] += min(at.unread, r.most)
			}
			if at.history || at.unread > 0 {
				served = append(served, i)
			}
			active = append(active, !at.history && at.unread > 0 && !r.noAck)
		}
		for i := 0; i < len(r.keys) && grouped; i++ {
			if err := seeConsumer(c, r.keys[i], r.group, r.consumer, active[i]); err != nil {
				return err
			}
		}
		if served == nil {
			c.Out.NullArray()
			return nil
		}
		either(c.Out.NestsPairs(), c.Out.Map, c.Out.Array)(len(served))
		for i := 0; i < len(served) && err == nil; i++ {
			err = r.serve(c, served[i])
		}
		return err
	}
}

func (r *streamRead) serve(c *engine.Context, i int) error {
	if !c.Out.NestsPairs() {
		c.Out.Array(2)
	}
	c.Out.Bulk(r.keys[i])
	at, err := r.start(c, i)
	if err != nil {
		return err
	}
	if !r.grouped {
		s, err := lookupStream(c, r.keys[i])
		if err != nil {
			return err
		}
		from := s.Len() - at.unread
		return replyEntries(c, s, from, from+min(at.unread, r.most), false)
	}

	return editGroup(c, r.keys[i], r.group, func(g crdt.Group, change *crdt.Change) error {
		return either(at.history, r.deliverAgain, r.deliver)(c, g, change, at)
	})
}

func (r *streamRead) deliver(c *engine.Context, g crdt.Group, change *crdt.Change, at readStart) error {
	s := g.Stream()
	from := s.Len() - at.unread
	to, counts := from+min(at.unread, r.most), countsOf(s)
	for e := range s.Entries(from, to, false) {
		g.Last, g.Read = e.ID, counts.readAfter(g, e.ID)
		if !r.noAck {
			g.Deliver(change, crdt.Pending{ID: e.ID, DeliveredMs: c.NowMs(), Deliveries: 1, Consumer: r.consumer})
		}
	}
	g.Save(change)
	return replyEntries(c, s, from, to, false)
}

func (r *streamRead) deliverAgain(c *engine.Context, g crdt.Group, change *crdt.Change, at readStart) error {
	var pending []crdt.Pending
	for p := range g.OwnedBy(r.consumer).From(at.after) {
		if len(pending) == r.most {
			break
		}
		if p.ID != at.after {
			pending = append(pending, p)
		}
	}
	c.Out.Array(len(pending))
	for _, p := range pending {
		e, found := g.Stream().Entry(p.ID)
		if !found {
			c.Out.Array(2)
			replyID(c, p.ID)
			c.Out.NullArray()
			continue
		}
		replyEntry(c, e)
		p.DeliveredMs, p.Deliveries = c.NowMs(), p.Deliveries+1
		g.Deliver(change, p)
	}
	return checkReply(c)
}

func awaitEntries(grouped bool) func(args [][]byte) *engine.Wait {
	return func(args [][]byte) *engine.Wait {
		if r, err := parseStreamRead(args, grouped); err != nil || !r.blocks {
			return nil
		}
		pinned := slices.Clone(args) // in which each $ becomes the id that it meant at the start
		r, _ := parseStreamRead(pinned, grouped)
		available := func(c *engine.Context, i int, first bool) (int, error) {
			at, err := r.start(c, i)
			switch {
			case err != nil && !first && !grouped: // the key has become something else, and may yet become a stream
				return 0, nil
			case at.history, first && at.newcomer: // a consumer joins its group before it waits
				return orAll(0), err
			case !grouped && err == nil:
				r.ids[i] = at.after.AppendText(nil)
			}
			return at.unread/r.most + btoi(at.unread%r.most > 0), err
		}
		return &engine.Wait{Keys: r.keys, Timeout: r.timeout, Takes: either(grouped, "group "+string(r.group), ""), Available: available, Args: pinned}
	}
}
