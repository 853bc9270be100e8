package dr

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/storage"
)

// This file is the source's side of a merge. No token allows any of it.

// maxChunk bounds the parts that are held in memory until their chunk is whole. It leaves
// room for the largest entry that a command can write, and the name of its key.
const maxChunk = 512 << 20

var errFlushedInMerge = &verdict{Kind: unmergeable, Why: "the source was flushed meanwhile"}

// holdings is how far the members of a source have come in one epoch.
type holdings struct {
	Here       crdt.Vector `json:"here"`       // on the member that answers
	Anywhere   crdt.Vector `json:"anywhere"`   // on at least one member
	Everywhere crdt.Vector `json:"everywhere"` // on every member, and safe from a power loss
	Merging    bool        `json:"merging"`    // a member is applying a transfer, which its vector does not show yet
	Absent     string      `json:"absent"`     // the members that did not answer, and why
}

// readHoldings takes the outcome of a HOLDINGS, and fails unless it speaks for every member.
func readHoldings(answer reply, err error) (holdings, error) {
	if err == nil && answer.Holdings.Absent != "" {
		err = errAbsent("the source", answer.Holdings.Absent)
	}
	return answer.Holdings, err
}

func (d *DR) tellLineage(ctx context.Context, _ admin.Caller, _ request) (reply, error) {
	state, err := d.Cluster.Latest(ctx)
	return reply{Lineage: lineageOf(state)}, err
}

// takesMerge says why this member cannot take another cluster's writes into an epoch, if it cannot.
func (d *DR) takesMerge(epoch uint64) error {
	view := d.Cluster.View()
	switch {
	case view.Refusal != nil:
		return view.Refusal
	case view.Epoch > epoch:
		return errFlushedInMerge
	case view.ReadOnly != nil:
		return &verdict{Kind: unmergeable, Why: "the source has become read-only"}
	case d.Store.DB().Epoch() != epoch:
		return admin.Errorf(admin.Unavailable, "it has yet to hear of epoch %d", epoch)
	}
	return nil
}

func (d *DR) tellHoldings(ctx context.Context, _ admin.Caller, req request) (reply, error) {
	if err := d.takesMerge(req.Epoch); err != nil {
		return reply{}, err
	}
	// A transfer is in no log, so the peers have to be told to come for it.
	share, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	d.Replicas.Converge(share)
	members := d.glance(ctx, memberRequest{Durable: true})
	sum := members.sum()
	held := holdings{Here: d.Store.DB().Vector(), Anywhere: sum.Cursor.Vector, Merging: sum.Merging, Absent: members.Failures()}
	held.Everywhere, _ = members.common(req.Epoch)
	return reply{Holdings: held}, nil
}

// intake is the transfer that this member is being sent. There is one at most, and a new one takes its place.
type intake struct {
	mu           sync.Mutex
	spool        *storage.Import // nil unless a transfer is under way
	conversation string
	parts        uint64      // that have arrived
	chunk        []byte      // the parts of a chunk that is not whole yet
	idle         *time.Timer // drops a transfer whose sender has gone
}

// drop forgets the transfer. The caller holds mu.
func (in *intake) drop() {
	if in.spool != nil {
		in.spool.Abort()
	}
	if in.idle != nil {
		in.idle.Stop()
	}
	in.spool, in.conversation, in.parts, in.chunk, in.idle = nil, "", 0, nil, nil
}

// begin makes room for a new transfer. The caller holds mu.
func (in *intake) begin(conversation string) {
	in.drop()
	in.conversation = conversation
	in.idle = time.AfterFunc(abandonAfter, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		if in.conversation == conversation {
			in.drop()
		}
	})
}

func (in *intake) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.drop()
}

// push takes the next part of a transfer. After an error the sender starts over, since to go
// on without a part would make the entries in it read as deleted.
func (d *DR) push(_ context.Context, _ admin.Caller, req request) (reply, error) {
	if err := d.takesMerge(req.Epoch); err != nil {
		return reply{}, err
	}
	in := &d.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	if req.Taken == 0 {
		in.begin(req.Conversation)
	}
	if req.Conversation != in.conversation || req.Taken != in.parts {
		return reply{}, admin.Errorf(admin.Unavailable, "it does not have the earlier parts of the transfer")
	}
	in.parts++
	err := d.takePart(in, req)
	if err != nil || req.Step == stepCopyEnd {
		in.drop()
	} else {
		in.idle.Reset(abandonAfter)
	}
	return reply{}, err
}

func (d *DR) takePart(in *intake, req request) error {
	if len(in.chunk)+len(req.body) > maxChunk {
		return fmt.Errorf("a chunk of a transfer may have %d MiB at most", maxChunk>>20)
	}
	in.chunk = append(in.chunk, req.body...)
	if req.More {
		return nil
	}
	body := in.chunk
	in.chunk = nil
	switch {
	case req.Step == stepWait:
	case req.Step == stepCopyStart && in.spool == nil:
		r := codec.NewReader(body)
		transfer := storage.ReadTransfer(&r)
		if r.End() != nil {
			return errors.New("the start of the transfer is malformed")
		}
		transfer.Epoch = req.Epoch // each cluster counts its own flushes
		spool, err := d.Store.DB().Import(transfer)
		if err != nil {
			return err
		}
		in.spool = spool
		d.Log.Info("receiving the writes of a cluster that merges with this one", "from", req.Reader)
	case req.Step == stepCopyChunk && in.spool != nil:
		return in.spool.Add(body)
	case req.Step == stepCopyEnd && in.spool != nil:
		return d.acceptMerge(in, req)
	default:
		return fmt.Errorf("%.32q came out of turn", req.Step)
	}
	return nil
}

func (d *DR) acceptMerge(in *intake, req request) error {
	d.applying.Lock() // so that a member which has confirmed a lock accepts nothing after it
	defer d.applying.Unlock()
	if err := d.takesMerge(req.Epoch); err != nil {
		return err
	}
	whole := in.spool
	in.spool = nil // Accept ends it, whether it succeeds or not
	if err := whole.Accept(); err != nil {
		return err
	}
	d.host.Hurry()
	d.Log.Info("accepted the writes of a cluster that merges with this one", "from", req.Reader)
	return nil
}
