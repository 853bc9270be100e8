package node

import (
	"context"
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

const eventsSetting = "notify-keyspace-events"

// configSet keeps the setting in Raft, since a subscriber on one node wants the events of all.
func (s system) configSet(c *engine.Context, args [][]byte) error {
	if len(args)%2 != 0 {
		return engine.ErrArity
	}
	for pair := range slices.Chunk(args, 2) {
		if !engine.Is(pair[0], eventsSetting) {
			return engine.Failf("Unknown option or number of arguments for CONFIG SET - '%s'. Only %s can be set; see `sluice node --help` for the others", engine.Excerpt(pair[0]), eventsSetting)
		}
	}
	events, ok := pubsub.ParseEvents(string(args[len(args)-1]))
	if !ok {
		return engine.Failf("CONFIG SET failed (possibly related to argument '%s') - Invalid event class character. Use 'Ag$lshzxeKEtmdn'.", eventsSetting)
	}
	return c.OK(s.n.setEvents(c.Lifetime, c.Caller.Identity(), events))
}

func (n *Node) setEvents(ctx context.Context, by admin.Caller, events pubsub.Events) error {
	if pubsub.Events(n.cluster.View().Events) == events { // applications set it at each start, which must work in a partition too
		return nil
	}
	rejection, err := n.cluster.ProposeWithQuorum(ctx, by, raftfsm.Command{SetEvents: &raftfsm.SetEvents{Events: uint16(events)}})
	if err == nil && rejection != "" {
		err = admin.Errorf(admin.Failed, "%s was not changed: %s", eventsSetting, rejection)
	}
	if err == nil {
		n.log.Info("changed "+eventsSetting, "to", events.String(), "user", by.User, "client", by.Client)
		n.cluster.Spread(ctx) // a member that is away hears of it when it returns
	}
	return err
}
