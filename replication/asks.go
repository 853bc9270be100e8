package replication

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// maxAsks bounds the Asks of one peer that wait for their frames.
const maxAsks = 64

// asking is the Asks of one peer that have yet to be answered; see Rounds.
type asking struct {
	asks     []crdt.Vector
	answered crdt.Vector
	writer   crdt.Origin // the peer's, as its last Ask said
}

// receiveAsk reports whether Tick should run, to fetch what the Ask names if that does not come by itself.
func (r *Receiver) receiveAsk(p *peer, m Message) (tick bool) {
	p.writer, p.answered = crdt.Origin(m.ID), nil
	if len(p.asks) < maxAsks {
		p.asks = append(p.asks, m.Vector)
	} else {
		p.asks[maxAsks-1].Join(m.Vector)
	}
	r.answerAsks()
	if len(p.asks) == 0 {
		return false
	}
	p.goal.Join(m.Vector)
	return r.nextCheck.IsZero()
}

// answerAsks acknowledges all that has been asked for and is now applied and logged.
func (r *Receiver) answerAsks() {
	if !slices.ContainsFunc(r.peers, func(p *peer) bool { return len(p.asks) > 0 }) {
		return
	}
	ours := r.db.Vector()
	if r.db.WriteLog() != nil {
		return
	}
	for _, p := range r.peers {
		ack := Message{Kind: Ack, Epoch: r.db.Epoch()}
		p.asks = slices.DeleteFunc(p.asks, func(ask crdt.Vector) bool {
			// An Ask may also name what will never come, so each dot is answered by itself.
			for _, dot := range ask {
				if ours.Has(dot) {
					ack.Vector.Advance(dot)
				}
			}
			return ours.Covers(ask)
		})
		if p.answered.Covers(ack.Vector) {
			continue
		}
		p.answered.Join(ack.Vector)
		if readings := r.db.TakeReadings(p.writer, ack.Vector); readings != nil {
			ack.Body = crdt.AppendReadings(ours.Append(nil), readings)
		}
		r.send(p.id, ack)
	}
}
