package cluster

import (
	"context"
	"sync"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/raftfsm"
)

// seeds holds the addresses that the node was started with, and who answered
// at each: a seed may be another name for a node, or for this one.
type seeds struct {
	addrs   []string
	network *network

	mu    sync.Mutex
	found map[string]raftfsm.Member
	names map[string]string // of the member last seen at a seed, or else as the seed was written
}

func newSeeds(given []Address, network *network) *seeds {
	s := &seeds{network: network, found: map[string]raftfsm.Member{}, names: map[string]string{}}
	for _, seed := range given {
		s.addrs = append(s.addrs, seed.HostPort())
		s.names[seed.HostPort()] = seed.Name
	}
	return s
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

// expected returns the name of the member that belongs at a seed, or "" if none is
// known to. It outlasts the member's record, which a memory-only node takes with it
// when it stops.
func (s *seeds) expected(addr string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.network.ledger.now.Load().State.Members {
		if m.Addr == addr || m.ID == s.found[addr].ID {
			s.names[addr] = m.Name
		}
	}
	return s.names[addr]
}

// others returns the seeds that are not this node, by their advertised
// addresses where those are known.
func (s *seeds) others() []string {
	self := s.network.ledger.now.Load().Self.Addr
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
		hello := transport.Hello{Kind: kindSeed, Expects: new(s.expected(addr))}
		if m, ok := s.at(addr); ok && up(m.ID) {
			return nil
		}
		peer, err := s.network.greet(ctx, addr, hello)
		if err != nil {
			return err
		}
		s.resolve(addr, peer.Member)
		if peer.Instance != s.network.instance {
			if refusal := s.network.vet(ctx, peer); refusal != nil {
				return refusal
			}
		}
		return nil
	})
}
