package client

import (
	"maps"
	"slices"

	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

// subscriptionOverhead is about what one takes on its node, beside three copies of its name.
const subscriptionOverhead = 512

func subscribeGroup() engine.Group {
	return engine.Group{Name: "pubsub", Route: engine.ToMembers, Traits: engine.WhileSubscribed, Level: raftfsm.Level2, Rows: []engine.Row{
		{Name: "SUBSCRIBE", Form: "channel [channel ...]", Run: own(subscribe(pubsub.Channel, "subscribe")),
			Summary: "Has the connection receive the messages of channels. It is answered once the nodes of this site know of it."},
		{Name: "PSUBSCRIBE", Form: "pattern [pattern ...]", Run: own(subscribe(pubsub.Pattern, "psubscribe")),
			Summary: "Is SUBSCRIBE for all channels that match."},
		{Name: "SSUBSCRIBE", Form: "shardchannel [shardchannel ...]", Run: own(subscribe(pubsub.Shard, "ssubscribe")),
			Summary: "Is SUBSCRIBE for the channels of SPUBLISH."},
		{Name: "UNSUBSCRIBE", Form: "[channel ...]", Run: own(unsubscribe(pubsub.Channel, "unsubscribe")),
			Summary: "Ends some subscriptions, or all."},
		{Name: "PUNSUBSCRIBE", Form: "[pattern ...]", Run: own(unsubscribe(pubsub.Pattern, "punsubscribe")),
			Summary: "Is UNSUBSCRIBE for patterns."},
		{Name: "SUNSUBSCRIBE", Form: "[shardchannel ...]", Run: own(unsubscribe(pubsub.Shard, "sunsubscribe")),
			Summary: "Is UNSUBSCRIBE for those of SSUBSCRIBE."},
	}}
}

// subscriptions is those of one client.
type subscriptions struct {
	mailbox  *mailbox // nil until the first
	names    [pubsub.Kinds]map[string]struct{}
	bytes    int
	monitors bool // it has called MONITOR
}

func (s *subscriptions) counts() (counts [pubsub.Kinds]int) {
	for kind, names := range s.names {
		counts[kind] = len(names)
	}
	return counts
}

// Subscriber reports whether other goroutines may write to the client's connection.
func (c *Client) Subscriber() bool { return c.subscribed.mailbox != nil }

// setSubscribed adds a subscription or ends it, unless that has been done.
func (c *Client) setSubscribed(kind pubsub.Kind, name string, wanted bool) {
	s, hub, size := &c.subscribed, c.service.table.Hub, 3*len(name)+subscriptionOverhead
	switch _, there := s.names[kind][name]; {
	case there == wanted:
	case wanted:
		s.names[kind][name], s.bytes = struct{}{}, s.bytes+size
		hub.Subscribe(s.mailbox, kind, name)
	default:
		delete(s.names[kind], name)
		s.bytes -= size
		hub.Unsubscribe(s.mailbox, kind, name)
	}
	c.ctx.Subscribed = s.bytes > 0
}

// changeSubscriptions sends the replies that change writes, so that no message
// comes before the start of its subscription is confirmed, or after the end.
func (c *Client) changeSubscriptions(change func()) {
	s := &c.subscribed
	if s.mailbox == nil {
		s.mailbox, s.names = newMailbox(c.conn), [pubsub.Kinds]map[string]struct{}{{}, {}, {}}
		s.mailbox.setProtocol(c.out.RESP3)
	}
	s.mailbox.sending.Lock()
	defer s.mailbox.sending.Unlock()
	change()
	c.service.table.Hub.AwaitHeard(c.ctx.Lifetime)
	c.publish(nil, false)
	c.service.meter.output.Add(int64(c.out.Len()))
	c.conn.Push(c.out.Bytes()) // the command is alone in its batch, so that is all its own
	c.out.Reset()
}

func (c *Client) confirm(word string, kind pubsub.Kind, name *string) {
	counts := c.subscribed.counts()
	c.out.Push(3)
	c.out.BulkString(word)
	if name == nil {
		c.out.Null()
	} else {
		c.out.BulkString(*name)
	}
	if kind == pubsub.Shard {
		c.out.Int(int64(counts[pubsub.Shard]))
	} else {
		c.out.Int(int64(counts[pubsub.Channel] + counts[pubsub.Pattern]))
	}
}

func subscribe(kind pubsub.Kind, word string) func(*Client, [][]byte) error {
	return func(c *Client, args [][]byte) error {
		if kind == pubsub.Pattern && slices.ContainsFunc(args, func(pattern []byte) bool { return len(pattern) > glob.MaxPattern }) {
			return engine.ErrLongPattern
		}
		c.changeSubscriptions(func() {
			for _, arg := range args {
				name := string(arg)
				c.setSubscribed(kind, name, true)
				c.confirm(word, kind, &name)
			}
		})
		return nil
	}
}

func unsubscribe(kind pubsub.Kind, word string) func(*Client, [][]byte) error {
	return func(c *Client, args [][]byte) error {
		var names []string
		for _, arg := range args {
			names = append(names, string(arg))
		}
		if names == nil {
			names = slices.Sorted(maps.Keys(c.subscribed.names[kind]))
		}
		c.changeSubscriptions(func() {
			for _, name := range names {
				c.setSubscribed(kind, name, false)
				c.confirm(word, kind, &name)
			}
			if names == nil {
				c.confirm(word, kind, nil)
			}
			c.subscribed.mailbox.flush()
		})
		return nil
	}
}

// endSubscriptions ends them all, and sends the messages that had come for them.
func (c *Client) endSubscriptions() {
	s := &c.subscribed
	if s.mailbox == nil {
		return
	}
	for kind, names := range s.names {
		for name := range names {
			c.setSubscribed(pubsub.Kind(kind), name, false)
		}
	}
	if s.monitors {
		c.service.monitors.set(s.mailbox, false)
	}
	s.mailbox.stop()
	s.mailbox.flush() // nobody else can reach it now
	*s = subscriptions{}
}
