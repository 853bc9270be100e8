package cluster

import (
	"context"
	"sync"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/raftfsm"
)

// seeds holds the addresses that the node was started with, and who answered
// at each: a seed may be another name for a node, or for this one.
type seeds struct {
	addrs []string
	links *links

	mu    sync.Mutex
	found map[string]raftfsm.Member
}

func newSeeds(addrs []string, links *links) *seeds {
	return &seeds{addrs: addrs, links: links, found: map[string]raftfsm.Member{}}
}

func (s *seeds) resolve(addr string, m raftfsm.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found[addr] = m
}

func (s *seeds) at(addr string) (raftfsm.Member, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, ok := s.found[addr]
	return m, ok
}

// others returns the seeds that are not this node, by their advertised
// addresses where those are known.
func (s *seeds) others() []string {
	self := s.links.ledger.now.Load().Self.Addr
	var addrs []string
	for _, addr := range s.addrs {
		if m, ok := s.at(addr); ok {
			addr = m.Addr
		}
		if addr != self {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// visit greets the seeds at which no member is known to be up. That finds
// members that have moved, lone nodes that should join, and other clusters.
func (s *seeds) visit(ctx context.Context, up func(id string) bool) {
	concurrent.Map(s.addrs, func(addr string) error {
		if m, ok := s.at(addr); ok && up(m.ID) {
			return nil
		}
		peer, err := s.links.probe(ctx, addr, kindSeed)
		if err != nil {
			return err
		}
		s.resolve(addr, peer.Member)
		if peer.Instance != s.links.instance {
			if refusal := s.links.vet(ctx, peer); refusal != nil {
				return refusal
			}
		}
		return nil
	})
}
