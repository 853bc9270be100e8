package redis

import (
	"bytes"
	"errors"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/rdb"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

func dumpGroup() engine.Group {
	return engine.Group{Name: "dump", Summary: "Single keys in Redis's own format.", Route: engine.ToKeys, Events: pubsub.Generic, Level: raftfsm.Level2, Rows: []engine.Row{
		{Name: "DUMP", Form: "key", Keys: engine.OneKey, Traits: reads, Run: dump(rdb.Redis74),
			Summary: "Returns a key's value in Redis's format. Where Redis and Valkey differ, as in the expiry of fields, it has the form of Redis 7.4."},
		{Name: "DUMPVALKEY", Form: "key", Keys: engine.OneKey, Traits: reads, Run: dump(rdb.Valkey9),
			Summary: "Is DUMP with the forms of Valkey 9."},
		{Name: "RESTORE", Form: "key milliseconds payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]", Keys: engine.OneKey, Traits: adds | compound,
			Agreement: engine.OneWinner, Options: restoreAgreement, Event: engine.NoEvent, Run: restore,
			Summary: "Makes a key of what DUMP has returned here, on Redis or on Valkey. IDLETIME and FREQ are checked, and have no effect."},
		{Name: "RESTORECONSUMER", Form: "key group consumer seen active [id delivered count ...]", Keys: engine.OneKey, Traits: adds | compound,
			Agreement: engine.OneWinner, Event: engine.NoEvent, Run: restoreConsumer,
			Summary: "Gives a stream's group a consumer with pending entries, which need not be in the stream any more. The times are Unix milliseconds. `sluice import` uses it."},
	}}
}

func dump(format rdb.Format) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], engine.AnyKind)
		if err != nil || o.Kind == crdt.None {
			c.Out.Null()
			return err
		}
		payload, err := rdb.Dump(format, engine.MaxReply, func(w *rdb.Writer) { WriteValue(w, o) })
		if errors.Is(err, rdb.ErrLongPayload) {
			return engine.ErrLongReply
		}
		c.Out.Bulk(payload)
		return err
	}
}

// WriteValue writes the value of a key that exists.
func WriteValue(w *rdb.Writer, o *crdt.Object) {
	switch o.Kind {
	case crdt.String:
		w.String(o.Text())
	case crdt.Stream:
		writeStream(w, o.Stream())
	case crdt.List:
		w.Collection(rdb.List, o.Len(), 0, func(yield func(rdb.Element) bool) {
			o.Texts(0, o.Len(), crdt.Left)(func(text []byte) bool { return yield(rdb.Element{Text: text}) })
		})
	default:
		earliest := o.FirstFieldDeadline()
		w.Collection(rdb.Kind(o.Kind.String()), o.Len(), earliest, func(yield func(rdb.Element) bool) {
			o.Elements()(func(e crdt.Element) bool {
				var deadline int64
				if earliest != 0 {
					deadline, _ = o.FieldDeadline(e.Name)
				}
				return yield(rdb.Element{Text: e.Name, Value: e.Text, Score: e.Score, Deadline: deadline})
			})
		})
	}
}

func writeStream(w *rdb.Writer, s crdt.StreamView) {
	entries := func(yield func(rdb.StreamID, [][]byte) bool) {
		var words [][]byte
		s.Entries(0, s.Len(), false)(func(e crdt.StreamEntry) bool {
			words = slices.AppendSeq(words[:0], e.Words)
			return yield(rdb.StreamID(e.ID), words)
		})
	}
	h, groups := s.History(), s.Groups()
	w.Stream(entries, rdb.History{Last: rdb.StreamID(h.Last), MaxDeleted: rdb.StreamID(h.MaxDeleted), Added: h.Added}, len(groups))
	for _, g := range groups {
		w.Group(rdb.Group{Name: g.Name, Last: rdb.StreamID(g.Last), Read: g.Read}, consumersOf(g))
	}
}

// consumersOf gives each pending entry exactly one consumer, as Redis demands. That may be one
// which was deleted while another node made a delivery to it.
func consumersOf(g crdt.Group) (consumers []rdb.Consumer) {
	places := map[string]int{}
	for i, who := range g.Consumers() {
		consumers, places[string(who.Name)] = append(consumers, rdb.Consumer{Name: who.Name, SeenMs: who.SeenMs, ActiveMs: who.ActiveMs}), i
	}
	for p := range g.AllPending().From(crdt.StreamID{}) {
		i, known := places[string(p.Consumer)]
		if !known {
			i = len(consumers)
			consumers, places[string(p.Consumer)] = append(consumers, rdb.Consumer{Name: bytes.Clone(p.Consumer), SeenMs: p.DeliveredMs, ActiveMs: p.DeliveredMs}), i
		}
		consumers[i].Pending = append(consumers[i].Pending, rdb.Pending{ID: rdb.StreamID(p.ID), DeliveredMs: p.DeliveredMs, Deliveries: p.Deliveries})
	}
	return consumers
}
