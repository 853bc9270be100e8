package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	flushDBSyncTimeout = 5 * time.Second
	// After deleteEach, the sync carries the deletes, so it gets longer for each key.
	flushDBTimePerKey = 50 * time.Microsecond
	historyTimeout    = time.Second
	deleteBatch       = 256
)

// flushDB needs no epoch. Once this node has everyone's writes, removing what it
// has seen removes them all; once everyone has that, none shows older data.
func (n *Node) flushDB(ctx context.Context, by admin.Caller, db int) error {
	if err := n.prepareFlushDB(ctx); err != nil {
		return n.refused("flushdb", by, err)
	}
	note := raftfsm.Note{Action: raftfsm.ActionFlushDB}
	var deleted int
	var begun bool
	var err error
	if n.cluster.Level() < raftfsm.Level2 {
		deleted, begun, err = n.deleteEach(ctx, db)
	} else {
		var at crdt.Time
		deleted, at, err = n.wipe(ctx, db)
		begun, note.Wipe = at != 0, raftfsm.Wipe{DB: db, Time: uint64(at)}
	}
	if !begun {
		return n.refused("flushdb", by, err)
	}
	note.Outcome = fmt.Sprintf("deleted %s of database %d", words.Count(deleted, "key"), db)
	if err != nil {
		err = &admin.Error{Code: admin.Unconfirmed, Message: note.Outcome + ", and each member will apply that, but " + admin.Reason(err)}
		note.Outcome += ", unconfirmed"
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	n.cluster.NoteInFull(ctx, by, note)
	return err
}

// wipe returns a time of zero if it has deleted nothing.
func (n *Node) wipe(ctx context.Context, db int) (deleted int, at crdt.Time, err error) {
	if err := n.gather(ctx); err != nil {
		return 0, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, flushDBSyncTimeout)
	defer cancel()
	keys, wiped, err := n.replicas.Wipe(ctx, db)
	return int(keys), wiped, err
}

// deleteEach is for a cluster in which some member may not know what a wipe is.
func (n *Node) deleteEach(ctx context.Context, db int) (deleted int, begun bool, err error) {
	// A forget voids the scan's cursors, and on a memory-only node the sync too.
	for synced := (*storage.DB)(nil); err == nil && n.store.DB() != synced; {
		synced = n.store.DB()
		err = n.gather(ctx)
		if err == nil {
			var more int
			more, err = n.deleteAll(ctx, db)
			deleted, begun = deleted+more, true
		}
	}
	if err != nil {
		return deleted, begun, err
	}
	ctx, cancel := context.WithTimeout(ctx, flushDBSyncTimeout+time.Duration(deleted)*flushDBTimePerKey)
	defer cancel()
	return deleted, true, n.replicas.SyncDurably(ctx)
}

func (n *Node) prepareFlushDB(ctx context.Context) error {
	if err := n.ready(ctx); err != nil {
		return err
	}
	if err := n.readOnly(); err != nil {
		return err
	}
	var vetoes, absent []string
	for _, r := range n.cluster.Survey(ctx) {
		if !r.Member.AllowFlush && !r.Member.AllowFlushDB {
			vetoes = append(vetoes, r.Member.Name)
		}
		if !r.Reachable || r.Fenced {
			absent = append(absent, r.Member.Name)
		}
	}
	switch {
	case vetoes != nil:
		return &admin.Error{Code: admin.NotAllowed, Message: "FLUSHDB needs every member to run with --allow-flushdb or --allow-flush; restart with one: " +
			strings.Join(vetoes, ", ")}
	case absent != nil:
		return &admin.Error{Code: admin.Unavailable, Message: "FLUSHDB needs every member, so nothing was deleted; unreachable or fenced: " +
			strings.Join(absent, ", ")}
	}
	return nil
}

// readOnly returns why no write is taken, if a DR tag locks the cluster.
func (n *Node) readOnly() error {
	if refusal := n.cluster.View().ReadOnly; refusal != nil {
		return refusal
	}
	return nil
}

// gather gets every member's writes.
func (n *Node) gather(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, flushDBSyncTimeout)
	defer cancel()
	return n.replicas.Sync(ctx)
}

// deleteAll works in small batches, so that other clients are served meanwhile.
func (n *Node) deleteAll(ctx context.Context, db int) (deleted int, err error) {
	session := n.store.NewSession()
	for _, t := range crdt.Types() {
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			var count int
			count, cursor, err = deleteSome(session, crdt.NewSpace(db, t), cursor)
			deleted += count
			err = errors.Join(err, session.Commit(), ctx.Err())
			if err != nil {
				return deleted, err
			}
		}
	}
	return deleted, nil
}

func deleteSome(session *storage.Session, space crdt.Space, cursor uint64) (deleted int, next uint64, err error) {
	names, next, err := session.Scan(space, cursor, deleteBatch)
	for ; err == nil && deleted < len(names); deleted++ {
		err = session.Shrink(crdt.KeyID{Space: space, Name: names[deleted]}, func(k *crdt.Key, c *crdt.Change) error {
			crdt.Delete(k, c, space.Type())
			return nil
		})
	}
	return deleted, next, err
}
