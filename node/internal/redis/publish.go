package redis

import (
	"slices"

	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

// publishGroup is the commands of pub/sub that need no connection.
func publishGroup() engine.Group {
	const here, asks = engine.Here, engine.Harmless
	return engine.Group{Name: "pubsub", Summary: "Channels span the cluster, and so do all counts.", Route: engine.ToKeys, Level: raftfsm.Level2, Rows: []engine.Row{
		{Name: "PUBLISH", Form: "channel message", Traits: engine.Publishes, Run: publish(pubsub.Channel),
			Summary: "Sends a message, and returns how many subscriptions it goes to."},
		{Name: "SPUBLISH", Form: "shardchannel message", Traits: engine.Publishes, Run: publish(pubsub.Shard),
			Summary: "Is PUBLISH for the channels of SSUBSCRIBE."},
		{Name: "PUBSUB CHANNELS", Form: "[pattern]", Route: here, Traits: asks, Run: listChannels(pubsub.Channel, "CHANNELS"),
			Summary: "Returns the channels that have subscribers."},
		{Name: "PUBSUB NUMSUB", Form: "[channel ...]", Route: here, Traits: asks, Run: countSubscribers(pubsub.Channel),
			Summary: "Returns how many subscribers each channel has."},
		{Name: "PUBSUB NUMPAT", Route: here, Traits: asks, Run: countPatterns,
			Summary: "Returns the number of patterns that have subscribers."},
		{Name: "PUBSUB SHARDCHANNELS", Form: "[pattern]", Route: here, Traits: asks, Run: listChannels(pubsub.Shard, "SHARDCHANNELS"),
			Summary: "Is CHANNELS for those of SSUBSCRIBE."},
		{Name: "PUBSUB SHARDNUMSUB", Form: "[shardchannel ...]", Route: here, Traits: asks, Run: countSubscribers(pubsub.Shard),
			Summary: "Is NUMSUB for those of SSUBSCRIBE."},
	}}
}

func publish(kind pubsub.Kind) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		if c.Hub().Congested() && !c.Session.InStep() {
			if err := c.Session.Yield(); err != nil {
				return err
			}
			c.Hub().AwaitRoom(c.Lifetime)
		}
		n, err := c.Publish(pubsub.Message{Kind: kind, Channel: args[0], Text: args[1]})
		return replyCount(c, n, err)
	}
}

func listChannels(kind pubsub.Kind, subcommand string) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		switch {
		case len(args) > 1:
			return errSubcommand("PUBSUB", subcommand)
		case len(args) == 1 && len(args[0]) > glob.MaxPattern:
			return engine.ErrLongPattern
		}
		engine.Bulks(c.Out, slices.DeleteFunc(c.Hub().Names(kind), func(name []byte) bool { return len(args) == 1 && !glob.Match(args[0], name) }))
		return nil
	}
}

func countSubscribers(kind pubsub.Kind) engine.Handler {
	return func(c *engine.Context, names [][]byte) error {
		c.Out.Array(2 * len(names))
		for _, name := range names {
			c.Out.Bulk(name)
			c.Out.Int(int64(c.Hub().Subscribers(kind, name)))
		}
		return nil
	}
}

func countPatterns(c *engine.Context, _ [][]byte) error {
	return replyCount(c, c.Hub().Count(pubsub.Pattern), nil)
}
