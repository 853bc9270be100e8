package cluster

import (
	"context"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

const historyTimeout = 2 * time.Second

// Record adds one entry to the history.
func (c *Cluster) Record(ctx context.Context, by admin.Caller, note raftfsm.Note) error {
	if now := c.ledger.now.Load(); !now.active() {
		return now.refusal()
	}
	attempts := c.peers.proposal(by, raftfsm.Command{Note: &note})
	entry, err := askLeader[raftfsm.Command, committed](ctx, c.peers, nil, methodPropose, attempts)
	if err != nil {
		return err
	}
	return rejected(entry.Outcome)
}

// Note logs what has been done, and records it if it can.
func (c *Cluster) Note(ctx context.Context, by admin.Caller, action, outcome string) {
	c.NoteInFull(ctx, by, raftfsm.Note{Action: action, Outcome: outcome})
}

// NoteInFull is Note for an event that has more to it than words.
func (c *Cluster) NoteInFull(ctx context.Context, by admin.Caller, note raftfsm.Note) {
	c.log.Info(note.Action+": "+note.Outcome, "user", by.User, "client", by.Client)
	if err := c.Record(ctx, by, note); err != nil {
		c.log.Warn("a "+note.Action+" may be missing from the history", "error", err)
	}
}

// History returns the leader's history or, if no leader answers, this node's copy.
func (c *Cluster) History(ctx context.Context) (admin.History, error) {
	if now := c.ledger.now.Load(); !now.joined() {
		return admin.History{}, now.refusal()
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	_, _ = c.Latest(ctx)
	events := c.ledger.now.Load().State.History
	history := admin.History{Events: make([]admin.Event, 0, len(events))}
	for _, event := range events {
		history.Events = append(history.Events, Event(event))
	}
	return history, nil
}

// Event is an entry of the history as clients see it.
func Event(e raftfsm.Event) admin.Event {
	return admin.Event{
		Time: time.UnixMilli(e.By.UnixMs).UTC(), Action: e.Action, User: e.By.User, Client: e.By.Client, Node: e.By.Node, Outcome: e.Outcome,
	}
}
