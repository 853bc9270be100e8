package feed

import (
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	// peerPatience is how long a reader waits for a member before it goes on without.
	peerPatience = 2 * time.Second
	// One that it has gone on without is asked again this often, and not for each of many flushes.
	peerRetry = time.Second
	// A failure this old says nothing of the present.
	peerForgiven = 10 * time.Second
)

// peerLogs is one Feed's connections to the other members' logs.
type peerLogs struct {
	streams *Streams
	byID    map[string]*peerLog
}

type peerLog struct {
	remote      *remoteLog // nil unless connected
	failedSince time.Time  // zero while it answers
	failedLast  time.Time
}

// read asks one member after another, until one has frames. Unless it is settled,
// a member that has not answered is still worth waiting for.
func (p *peerLogs) read(c *crdt.Frontier) (readings []storage.Reading, missing []string, settled bool) {
	settled = true
	for _, m := range p.members() {
		peer := p.byID[m.ID]
		if time.Since(peer.failedLast) > peerForgiven {
			peer.failedSince = time.Time{}
		}
		givenUp := !peer.failedSince.IsZero() && peer.failedLast.Sub(peer.failedSince) >= peerPatience
		if givenUp && time.Since(peer.failedLast) < peerRetry {
			missing = append(missing, m.Name)
			continue
		}
		reading, err := p.ask(m, peer, c)
		switch {
		case err == nil && reading.Reach == storage.More:
			peer.failedSince = time.Time{}
			return []storage.Reading{reading}, nil, true
		case err == nil && reading.Reach != storage.NotYet:
			peer.failedSince, readings = time.Time{}, append(readings, reading)
		default:
			peer.failedLast = time.Now()
			if peer.failedSince.IsZero() {
				peer.failedSince = peer.failedLast
			}
			missing, settled = append(missing, m.Name), settled && givenUp
		}
	}
	return readings, missing, settled
}

// members returns the peers, and forgets those that are gone.
func (p *peerLogs) members() []raftfsm.Member {
	peers, now := p.streams.cluster.View().Peers, map[string]*peerLog{}
	for _, m := range peers {
		now[m.ID] = p.byID[m.ID]
		if now[m.ID] == nil {
			now[m.ID] = &peerLog{}
		}
		delete(p.byID, m.ID)
	}
	p.close()
	p.byID = now
	return peers
}

// ask is not cut short by a reader's brief polls, or a member would never count as failed.
func (p *peerLogs) ask(m raftfsm.Member, peer *peerLog, c *crdt.Frontier) (reading storage.Reading, err error) {
	ctx := p.streams.ctx
	if peer.remote == nil {
		peer.remote, err = p.streams.dialLog(ctx, m)
		if err != nil {
			return reading, err
		}
	}
	reading, err = peer.remote.read(ctx, c, p.streams.store.DB().Epoch())
	if err != nil {
		peer.remote.close()
		peer.remote = nil
	}
	return reading, err
}

func (p *peerLogs) close() {
	for _, peer := range p.byID {
		if peer.remote != nil {
			peer.remote.close()
		}
	}
	p.byID = nil
}
