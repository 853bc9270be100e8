package cluster

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodPing         = "cluster.ping"
	surveyTimeout      = 1500 * time.Millisecond
	firstSurveyTimeout = 500 * time.Millisecond
)

// Report is what one member said about itself.
type Report struct {
	Member    raftfsm.Member // as it runs now if it answered, else its record
	Reachable bool
	Fenced    bool
	Keys      int64
	Epoch     uint64 // of its data

	leading     bool
	leaving     bool
	abstains    bool
	entering    bool
	applied     uint64        // the last Raft entry it applied
	reads, hold raftfsm.Level // as in a pong
	site        string
	skips       []string
}

// A ping and its pong stay small: the whole state travels only to a node whose
// members or voters are out of date.
type ping struct {
	era
	Revision uint64         `json:"revision"`
	State    *raftfsm.State `json:"state,omitempty"`
}

type pong struct {
	era
	Self      raftfsm.Member    `json:"self"`
	DataEpoch uint64            `json:"data_epoch"`
	Keys      int64             `json:"keys"`
	Fenced    bool              `json:"fenced,omitempty"`
	Leading   bool              `json:"leading,omitempty"`
	Leaving   bool              `json:"leaving,omitempty"`  // it is about to be removed, so it should get no vote
	Abstains  bool              `json:"abstains,omitempty"` // its Raft server is not running, so it cannot vote
	Entering  bool              `json:"entering,omitempty"` // it has just become a member, and is starting that server
	Unsaved   bool              `json:"unsaved,omitempty"`  // it could not save the state that the ping brought
	Applied   uint64            `json:"applied"`
	Moved     map[string]string `json:"moved,omitempty"` // addresses, by id, that no record has yet
	State     *raftfsm.State    `json:"state,omitempty"`
	Successor *successor        `json:"successor,omitempty"` // it has heard that the cluster was recovered

	Reads raftfsm.Level `json:"reads,omitempty"` // the highest level that its release can read; release 0.1 says none
	Hold  raftfsm.Level `json:"hold,omitempty"`  // its --hold-level

	Site  string   `json:"site,omitempty"`
	Skips []string `json:"skips,omitempty"` // see Ordering.Skipped
}

// peers exchanges pings with the members. Committed facts spread with them, so
// that joins, removals and epochs do not depend on reaching the leader.
type peers struct {
	network *network
	ledger  *ledger
	folder  *folder
	wake    concurrent.Signal
	hold    raftfsm.Level // see Config.HoldLevel
	skipped func() []string
	last    atomic.Pointer[roll] // the latest survey that ran to its end

	// retiring is the time until which this node, which has given up the lead in
	// order to be removed, says that it is leaving.
	retiring atomic.Pointer[time.Time]
}

func newPeers(network *network, folder *folder, wake concurrent.Signal, hold raftfsm.Level) *peers {
	p := &peers{network: network, ledger: network.ledger, folder: folder, wake: wake, hold: hold, skipped: func() []string { return nil }}
	rpc.HandleShared(&network.calls, methodPing, p.answer)
	return p
}

// Survey asks every member, this one included, and adopts what they know. It
// takes 1.5 seconds at most. The reports are sorted by name.
func (c *Cluster) Survey(ctx context.Context) []Report { return c.peers.survey(ctx) }

func (p *peers) survey(ctx context.Context) roll {
	reports := p.pingAll(ctx)
	if ctx.Err() == nil {
		p.last.Store(&reports)
	}
	return reports
}

func (p *peers) pingAll(ctx context.Context) roll {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	pongs := map[string]*pong{}
	for {
		// An answer may bring news of members that have not been asked.
		members := p.ledger.now.Load().State.Members
		unasked := slices.DeleteFunc(slices.Clone(members), func(m raftfsm.Member) bool {
			_, asked := pongs[m.ID]
			return asked
		})
		if len(unasked) == 0 {
			return p.collate(members, pongs)
		}
		for i, reply := range concurrent.Map(unasked, func(m raftfsm.Member) *pong { return p.ping(ctx, m, ping{}) }) {
			pongs[unasked[i].ID] = reply
		}
	}
}

func (p *peers) collate(members []raftfsm.Member, pongs map[string]*pong) roll {
	reports := make(roll, 0, len(members))
	for _, m := range members {
		reply := pongs[m.ID]
		if reply == nil {
			reports = append(reports, Report{Member: m})
			continue
		}
		reports = append(reports, Report{
			Member: reply.Self, Reachable: true, Fenced: reply.Fenced, Keys: reply.Keys, Epoch: reply.DataEpoch,
			leading: reply.Leading, leaving: reply.Leaving, abstains: reply.Abstains, entering: reply.Entering, applied: reply.Applied,
			reads: max(reply.Reads, raftfsm.Level1), hold: reply.Hold, site: reply.Site, skips: reply.Skips,
		})
		for id, addr := range reply.Moved {
			if answer, asked := pongs[id]; asked && answer == nil {
				p.network.book.heard(id, addr)
			}
		}
	}
	return reports
}

// ping adds what this node knows to request, and returns nil if there is no answer.
func (p *peers) ping(ctx context.Context, to raftfsm.Member, request ping) *pong {
	now := p.ledger.now.Load()
	request.Revision, request.era = now.State.Revision, request.later(now.era())
	reply, err := call[ping, pong](ctx, p.network, to, methodPing, request)
	if err != nil {
		return nil
	}
	p.learn(now.State.ClusterID, reply.State, reply.era)
	if reply.Successor != nil {
		p.ledger.supersede(now.State.ClusterID, *reply.Successor)
	}
	return &reply
}

func (p *peers) refresh(ctx context.Context, from raftfsm.Member) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	p.ping(ctx, from, ping{})
}

// announce tells members the current state without waiting for a heartbeat.
func (p *peers) announce(ctx context.Context, to []raftfsm.Member) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	news := ping{State: &p.ledger.now.Load().State}
	concurrent.Map(to, func(m raftfsm.Member) *pong { return p.ping(ctx, m, news) })
}

// learn takes the state first: a node that it removes must keep its data.
func (p *peers) learn(clusterID string, state *raftfsm.State, e era) {
	if state != nil {
		p.ledger.adopt(*state)
	}
	p.ledger.adoptEra(clusterID, e)
}

func (p *peers) leaving() bool {
	until := p.retiring.Load()
	return p.ledger.leaving.Load() || (until != nil && time.Now().Before(*until))
}

func (p *peers) answer(_ context.Context, from transport.Identity, request ping) (pong, error) {
	p.learn(from.Cluster, request.State, request.era)
	now := p.ledger.now.Load()
	if from.Member.ID != now.Self.ID && now.State.Has(from.Member.ID) {
		p.network.book.saw(from)
		p.network.atlas.saw(from)
	}
	reply := pong{
		Self: now.Self, era: now.era(), DataEpoch: p.ledger.data.Epoch(), Keys: p.ledger.data.ClientKeys(),
		Fenced: now.refusal() != nil, Leaving: p.leaving(), Abstains: true, Entering: p.ledger.entering.Load(), Moved: map[string]string{},
		Reads: raftfsm.TopLevel, Hold: p.hold, Site: p.network.atlas.now.Load().own, Skips: p.skipped(),
	}
	if from.Cluster == now.State.ClusterID {
		reply.Successor = now.successor()
	}
	if request.State != nil {
		reply.Unsaved = p.ledger.sync() != nil
	}
	if raft := p.network.raft.Load(); raft != nil {
		reply.Abstains = raft.Failure() != nil || p.folder.stuck()
		reply.Leading, reply.Applied = raft.Leading(), raft.State().Index
	}
	for _, m := range now.State.Members {
		if addr := p.network.book.addr(m); addr != m.Addr {
			reply.Moved[m.ID] = addr
		}
	}
	if request.Revision < now.State.Revision {
		reply.State = &now.State
	} else if request.Revision > now.State.Revision {
		p.wake.Raise()
	}
	return reply, nil
}
