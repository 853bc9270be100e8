package replication

import (
	"errors"
	"time"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage"
)

var errChunkLost = errors.New("a chunk is missing")

// incoming is the state transfer that one peer is sending.
type incoming struct {
	spool    *storage.Import // nil unless there is one
	transfer uint64
	chunks   uint64
	bytes    int
}

func (in *incoming) abortImport() {
	if in.spool != nil {
		in.spool.Abort()
		in.spool = nil
	}
}

func (r *Receiver) receiveTransfer(now time.Time, p *peer, m Message) {
	if m.Kind != TransferStart && (p.spool == nil || m.ID != p.transfer) {
		return
	}
	p.progress(now)
	if err := r.spool(p, m); err != nil {
		p.abortImport()
		p.endFetch(now, Busy, r.replica.Heartbeat)
		switch {
		case errors.Is(err, storage.ErrDiskFull):
			r.setStall(err, false)
		case IsUnreadable(err):
			r.replica.Unreadable.Note(now, p.name, err, r.replica.Log)
		default:
			r.replica.Log.Info("dropped a state transfer", "peer", p.name, "error", err)
		}
	} else if m.Kind == TransferEnd {
		r.replica.Log.Info("applying a state transfer", "peer", p.name, "bytes", p.bytes)
		r.stall = nil
		p.endFetch(now, Fetched, r.replica.Heartbeat)
		for _, other := range r.peers { // their logs may reach the new vector
			other.tooOld, other.refill, other.fruitless = false, false, 0
		}
	}
}

func (r *Receiver) spool(p *peer, m Message) error {
	if m.Kind == TransferStart {
		body := codec.NewReader(m.Body)
		t := storage.ReadTransfer(&body)
		if err := body.End(); err != nil {
			return err
		}
		p.abortImport()
		spool, err := r.db.Import(t)
		if err == nil {
			p.incoming = incoming{spool: spool, transfer: m.ID}
		}
		return err
	}
	if m.Index != p.chunks {
		return errChunkLost
	}
	if m.Kind == TransferChunk {
		r.replica.Received.Add(int64(len(m.Body)))
		p.chunks, p.bytes = p.chunks+1, p.bytes+len(m.Body)
		return p.spool.Add(m.Body)
	}
	spool := p.spool
	p.spool = nil
	return spool.Accept()
}
