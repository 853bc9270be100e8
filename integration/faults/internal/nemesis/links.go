package nemesis

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/network"
)

// holding turns a way to break the network into a nemesis.
func holding(breakIt func(*stage)) func(*stage) {
	return func(s *stage) {
		breakIt(s)
		s.hold(s.length)
		s.heal()
	}
}

func split(s *stage) { s.isolate(s.minority()...) }

func bridge(s *stage) {
	left, middle, right := s.cast[:2], s.cast[2], s.cast[3:]
	s.breakNetwork(fmt.Sprintf("only %v links %v and %v", middle, left, right), network.Partition(func(a, b history.Node) bool {
		return a == middle || b != middle && slices.Contains(left, a) == slices.Contains(left, b)
	}))
}

// ring lets each node see a majority, and no two the same one.
func ring(s *stage) {
	s.breakNetwork(fmt.Sprint("ring ", s.cast), network.Partition(func(a, b history.Node) bool {
		return s.cast[(slices.Index(s.cast, a)+1)%history.Nodes] == b
	}))
}

// oneWay has two forms, because lost packets in one direction stop TCP in both.
func oneWay(s *stage) {
	var links network.Links
	from := s.cast[:1+s.random.IntN(history.Nodes-1)]
	to := s.cast[len(from):]
	for _, a := range from {
		for _, b := range to {
			links[a][b] = true
		}
	}
	if s.random.IntN(2) == 0 {
		s.breakNetwork(fmt.Sprintf("drop packets from %v to %v", from, to), network.Faults{Mute: links})
	} else {
		s.breakNetwork(fmt.Sprintf("drop connections that %v open to %v", from, to), network.Faults{NoDial: links})
	}
}

func loss(s *stage) {
	percent := 5 + s.random.IntN(26)
	s.breakNetwork(fmt.Sprintf("lose %d%% of packets", percent), network.Faults{Loss: percent})
}
