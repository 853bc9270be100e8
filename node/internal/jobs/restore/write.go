package restore

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/sluicedb/sluice/archive/batch"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	scanCount = 1024
	// itemsPerLock bounds how long other clients wait.
	itemsPerLock = 256
)

// attempt is one run of the command, bound to the database that it began in.
type attempt struct {
	id string
	db *storage.DB

	revival *crdt.Revival // nil unless it merges
	wipes   uint64        // that the database had applied when it began
	joiner
}

func (a *attempt) cursor() crdt.Frontier {
	return crdt.Frontier{Epoch: a.db.Epoch(), Vector: a.db.Vector()}
}

func (r *restorer) find(id string) (*attempt, error) {
	a := r.attempt.Load()
	if a != nil && a.id == id {
		return a, r.check(a)
	}
	state, _ := r.Cluster.Control()
	if job, ok := unfinished(state); ok && job.Attempt != id {
		return nil, errSuperseded
	}
	return nil, admin.Errorf(admin.Failed, "this node has restarted since the restore began, or it began on another")
}

// check fails once an attempt may no longer write. It takes no lock.
func (r *restorer) check(a *attempt) error {
	state, _ := r.Cluster.Control()
	tag, _ := state.Tag(raftfsm.Restore, tagName)
	db := r.Store.DB()
	switch {
	case !tag.State.Active() || tag.Restore.Attempt != a.id:
		return errSuperseded
	case max(db.Epoch(), state.Epoch) != tag.Restore.Epoch:
		return admin.Errorf(admin.Failed, "the cluster was flushed during the restore, which deleted what had been restored")
	case db != a.db:
		return admin.Errorf(admin.Failed, "this node reloaded its data during the restore")
	case a.wipes != db.Wipes():
		return admin.Errorf(admin.Failed, "a FLUSHDB ran during the restore, and may have deleted some of what had been restored")
	}
	return checkWritable(state)
}

func (r *restorer) write(_ context.Context, _ admin.Caller, body []byte) ([]byte, error) {
	f, err := batch.ReadFragment(body)
	if err != nil {
		return nil, badBatch(err)
	}
	a, err := r.find(f.Attempt)
	if err != nil {
		return nil, err
	}
	whole, err := a.join(f)
	if err == nil {
		err = batch.Read(whole, func(p batch.Piece) error { return cmp.Or(p.Check(), r.checkLevel(p.NeedsLevel2())) })
	}
	if err != nil {
		return nil, badBatch(err)
	}
	session, held := r.Store.NewSession(), 0
	err = batch.Read(whole, func(p batch.Piece) error {
		held += 1 + len(p.Items)
		if held > itemsPerLock {
			session.Unlock()
			held = 0
		}
		// Under the database's lock, so whoever takes over sees this write or prevents it.
		return a.writePiece(session, p, func() error { return r.check(a) })
	})
	if commitErr := session.Commit(); err == nil {
		err = commitErr
	}
	return []byte("{}"), err
}

func (a *attempt) writePiece(session *storage.Session, p batch.Piece, check func() error) error {
	write, intent := session.Shrink, storage.Intent{Keys: []crdt.KeyID{p.Key}, Writes: true, Check: check}
	for _, item := range p.Items {
		write, intent.Growth = session.Write, intent.Growth+1+len(item.Member)+len(item.Payload)
	}
	return session.Atomically(intent, func() error {
		return write(p.Key, func(k *crdt.Key, c *crdt.Change) error {
			if a.revival != nil {
				a.revival.Revive(k, c, p.Key.Space.Type(), p.Items, p.First, session.Now())
				return nil
			}
			// A backup's libraries join those that are there, which even a flush has kept.
			t := p.Key.Space.Type()
			return crdt.Transplant(k, c, t, p.Items, p.First && t != crdt.Library)
		})
	})
}

func badBatch(err error) error {
	return admin.Errorf(admin.Failed, "a batch of a restore was refused: %v", err)
}

// scan goes through every space, whether or not this version has a type for it.
func (r *restorer) scan(_ context.Context, _ admin.Caller, req admin.RestoreScan) (keys admin.RestoreKeys, err error) {
	if req.Space < 0 || len(req.Pattern) > glob.MaxPattern {
		return keys, admin.Errorf(admin.Failed, "a scan needs a space from 0, and a pattern of at most %d bytes", glob.MaxPattern)
	}
	session := r.Store.NewSession()
	for err == nil && len(keys.Names) == 0 && req.Space <= math.MaxUint8 {
		keys.Space = uint8(req.Space)
		keys.Names, req.Cursor, err = session.Scan(crdt.Space(req.Space), req.Cursor, scanCount)
		if req.Cursor == 0 {
			req.Space++
		}
		session.Unlock()
	}
	keys.Names = slices.DeleteFunc(keys.Names, func(name []byte) bool {
		return !glob.Match(req.Pattern, name) || crdt.Space(keys.Space) == crdt.Libraries.Space // a restore removes no function
	})
	if req.Space <= math.MaxUint8 {
		keys.Next = &req
	}
	if err == nil && req.Attempt != "" { // a cursor means nothing in another database
		_, err = r.find(req.Attempt)
	}
	return keys, err
}
