package node

import (
	"context"
	"errors"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/raftfsm"
)

const eventsSetting = "notify-keyspace-events"

// eventsAsSetting keeps the setting in Raft, since a subscriber on one node wants the events of all.
// It is open because applications set it as they start.
func (n *Node) eventsAsSetting() client.Setting {
	get := func() string { return pubsub.Events(n.cluster.View().Events).String() }
	parse := func(value string) (client.Change, error) {
		events, ok := pubsub.ParseEvents(value)
		if !ok {
			return nil, errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.") //nolint:staticcheck,revive // the words are Redis's
		}
		return func(ctx context.Context, by admin.Caller) error { return n.setEvents(ctx, by, events) }, nil
	}
	return client.Setting{Name: eventsSetting, Open: true, Get: get, Parse: parse}
}

func (n *Node) setEvents(ctx context.Context, by admin.Caller, events pubsub.Events) error {
	if err := (served{n}).Require(ctx, raftfsm.Level2, "CONFIG SET"); err != nil {
		return err
	}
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
