package node

import (
	"context"
	"strings"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

const modeSyncTimeout = 10 * time.Second

// Modes returns the mode of each database.
func (n *Node) Modes() (modes []string) {
	for _, mode := range n.cluster.View().Modes {
		modes = append(modes, string(mode))
	}
	return modes
}

// Decides reports whether this node believes that it is the decider.
func (n *Node) Decides() bool { return n.cluster.Leading() && n.cluster.Level() >= raftfsm.Level2 }

// SetMode changes the mode of a database on every member, as `sluice node admin consistency` does.
func (n *Node) SetMode(ctx context.Context, db int, mode string) error {
	if err := n.ready(ctx); err != nil {
		return err
	}
	_, err := n.setMode(ctx, program, admin.SetMode{DB: db, Mode: mode})
	return err
}

// setMode is safe to repeat.
func (n *Node) setMode(ctx context.Context, by admin.Caller, req admin.SetMode) (admin.ModeChange, error) {
	mode := raftfsm.Mode(req.Mode)
	if err := n.mayChangeMode(ctx, req.DB, mode); err != nil {
		return admin.ModeChange{}, n.refused("change of mode", by, err)
	}
	change := admin.ModeChange{DB: req.DB, From: string(n.cluster.View().Modes[req.DB]), Mode: req.Mode}
	rejection, err := n.cluster.ProposeWithQuorum(ctx, by, raftfsm.Command{SetMode: &raftfsm.SetMode{DB: req.DB, Mode: mode}})
	if err == nil && rejection != "" {
		err = admin.Errorf(admin.Failed, "the mode was not changed: %s", rejection)
	}
	if err != nil {
		return admin.ModeChange{}, n.refused("change of mode", by, err)
	}
	n.log.Info("changed the mode of a database", "db", req.DB, "from", change.From, "mode", mode, "user", by.User, "client", by.Client)
	change.Unconfirmed = append([]string{}, n.cluster.Spread(ctx)...)
	if len(change.Unconfirmed) > 0 && mode != raftfsm.Strict || mode == raftfsm.Local {
		return change, nil
	}
	// The new promise must hold for the writes from before it too, so every member gets those.
	ctx, cancel := context.WithTimeout(ctx, modeSyncTimeout)
	defer cancel()
	err = n.replicas.SyncDurably(ctx)
	if err == nil && len(change.Unconfirmed) > 0 {
		err = admin.Errorf(admin.Unavailable, "%s has yet to hear of that", strings.Join(change.Unconfirmed, ", "))
	}
	if err != nil {
		return change, admin.Errorf(admin.Unconfirmed, "database %d is now %s, but %s; run the command again", req.DB, mode, admin.Reason(err))
	}
	return change, nil
}

func (n *Node) mayChangeMode(ctx context.Context, db int, mode raftfsm.Mode) error {
	switch {
	case db < 0 || db >= raftfsm.Databases:
		return admin.Errorf(admin.Failed, "there is no database %d; they are numbered from 0 to %d", db, raftfsm.Databases-1)
	case !mode.Known():
		return admin.Errorf(admin.Failed, "there is no mode %.64q; choose ordered, strict or local", mode)
	case mode != raftfsm.Strict || n.cluster.View().Modes[db] == mode:
		return nil
	}
	var absent []string
	for _, r := range n.cluster.Survey(ctx) {
		if !r.Reachable || r.Fenced {
			absent = append(absent, r.Member.Name)
		}
	}
	if absent != nil {
		return admin.Errorf(admin.Unavailable, "the mode was not changed: a member that has not heard of it would go on answering by itself, so strict needs "+
			"every member; bring back or remove %s", strings.Join(absent, ", "))
	}
	return nil
}
