package replicas

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// A member's side of verify. It freezes a snapshot and names its vector. Told the
// union of all members' vectors, it rolls the snapshot forward to there and digests it.
const (
	methodFreeze  = "verify.freeze"
	methodDigest  = "verify.digest"
	methodRelease = "verify.release"

	buckets     = 1024
	maxAudits   = 2
	auditLife   = 2 * time.Minute // between freeze and digest
	maxListed   = 100_000
	maxNameSent = 200
)

type auditID struct {
	ID uint64 `json:"id"`
}

type digestRequest struct {
	auditID
	At   awaitRequest `json:"at"`
	List []int        `json:"list,omitempty"` // buckets whose keys are wanted one by one
}

type digestReply struct {
	Keys    int64       `json:"keys"`
	Buckets []uint64    `json:"buckets"`
	Listed  []keyDigest `json:"listed,omitempty"`
}

type keyDigest struct {
	ID     uint64     `json:"id"`
	Space  crdt.Space `json:"space"`
	Name   []byte     `json:"name"` // perhaps cut short
	Digest uint64     `json:"digest"`
}

// audit is a frozen snapshot, and a hold on the log after it.
type audit struct {
	db       *storage.DB
	snapshot *storage.Snapshot
	tail     *storage.Tail
	expiry   *time.Timer
}

func (a *audit) close() {
	if a != nil {
		a.expiry.Stop()
		a.snapshot.Close()
		a.tail.Close()
	}
}

type audits struct {
	mu   sync.Mutex
	open map[auditID]*audit
}

func (as *audits) take(id auditID) *audit {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.open[id]
	delete(as.open, id)
	return a
}

func (as *audits) closeAll() {
	as.mu.Lock()
	defer as.mu.Unlock()
	for _, a := range as.open {
		a.close()
	}
	clear(as.open)
}

func failure(err error) error { return &admin.Error{Code: admin.Unavailable, Message: err.Error()} }

func (r *Replicas) freeze(_ context.Context, _ raftfsm.Member, id auditID) (Report, error) {
	as := &r.audits
	as.take(id).close() // the call may be a retry
	as.mu.Lock()
	defer as.mu.Unlock()
	if len(as.open) >= maxAudits {
		return Report{}, &admin.Error{Code: admin.Unavailable, Message: "other verifications are running"}
	}
	db := r.store.DB()
	tail := db.Tail()
	tail.Hold(db.Vector())
	snapshot, err := db.Snapshot()
	if err != nil {
		tail.Close()
		return Report{}, failure(err)
	}
	if as.open == nil {
		as.open = map[auditID]*audit{}
	}
	as.open[id] = &audit{db, snapshot, tail, time.AfterFunc(auditLife, func() { as.take(id).close() })}
	return Report{Frontier: crdt.Frontier{Epoch: db.Epoch(), Vector: snapshot.Vector}}, nil
}

func (r *Replicas) release(_ context.Context, _ raftfsm.Member, id auditID) (none, error) {
	r.audits.take(id).close()
	return none{}, nil
}

func (r *Replicas) digest(ctx context.Context, from raftfsm.Member, req digestRequest) (digestReply, error) {
	a := r.audits.take(req.auditID)
	defer a.close()
	if _, err := r.await(ctx, from, req.At); err != nil {
		return digestReply{}, err
	}
	if a == nil || a.db != r.store.DB() || a.db.Epoch() != req.At.Epoch {
		return digestReply{}, failure(storage.ErrEnded)
	}
	d := digester{reply: digestReply{Buckets: make([]uint64, buckets)}, list: map[int]bool{}}
	for _, bucket := range req.List {
		d.list[bucket] = true
	}
	err := a.snapshot.ReadAt(req.At.Vector, func(id crdt.KeyID, k *crdt.Key) error { d.add(id, k); return ctx.Err() })
	if err != nil {
		return digestReply{}, failure(err)
	}
	return d.reply, nil
}

// digester sums keys into buckets. A sum does not depend on their order, which differs by node.
type digester struct {
	reply   digestReply
	list    map[int]bool
	scratch []byte
}

func (d *digester) add(id crdt.KeyID, k *crdt.Key) {
	d.scratch = id.Append(d.scratch[:0])
	name := xxh3.Hash(d.scratch)
	digest := name
	for e := range k.Entries {
		d.scratch = e.Append(binary.BigEndian.AppendUint64(d.scratch[:0], digest))
		digest = xxh3.Hash(d.scratch)
	}
	if k.Exists() && id.Space.Type().InDatabase() {
		d.reply.Keys++
	}
	bucket := int(name % buckets)
	d.reply.Buckets[bucket] += digest
	if d.list[bucket] && len(d.reply.Listed) < maxListed {
		shown := append([]byte{}, id.Name[:min(len(id.Name), maxNameSent+1)]...)
		d.reply.Listed = append(d.reply.Listed, keyDigest{name, id.Space, shown, digest})
	}
}
