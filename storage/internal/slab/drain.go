package slab

// Pages are drained once that would give back this share of the Slab, and at least leastDrained bytes.
const (
	drainedShare = 32
	leastDrained = 1 << 20
)

// Drain chooses sparse pages whose buffers fit in the gaps of the others, and reports whether it has found enough to be worth
// a walk over all buffers. The caller then moves each one for which Draining is true. No buffer is given out of such a page.
//
// Without this, keys that outgrow their size in random order would leave every page of that size nearly empty, and none released.
func (s *Slab) Drain() bool {
	worthwhile := max((len(s.pages)-len(s.unused))*pageSize/drainedShare, leastDrained)
	if s.freed < worthwhile {
		return false
	}
	s.freed = 0
	spare := 0
	for _, open := range s.open {
		room, _ := s.occupancy(open)
		spare += room / pageSize * pageSize
	}
	if spare < worthwhile {
		return false
	}
	for class := range s.open {
		s.drainClass(class)
	}
	return true
}

// occupancy returns the bytes that some pages could still give out, and those that they have.
func (s *Slab) occupancy(numbers []uint32) (room, live int) {
	for _, number := range numbers {
		p := &s.pages[number]
		room, live = room+p.capacity()-p.live*p.size, live+p.live*p.size
	}
	return room, live
}

func (p *page) capacity() int { return len(p.bytes) / p.size * p.size }

// drainClass chooses among the open pages of one size, first from those that are no fuller than the average.
func (s *Slab) drainClass(class int) {
	room, live := s.occupancy(s.open[class])
	for _, fullest := range []int{live / max(len(s.open[class]), 1), pageSize} {
		for i := len(s.open[class]) - 1; i >= 0; i-- { // unlist moves only a page that has been looked at
			number := s.open[class][i]
			if p := &s.pages[number]; p.live > 0 && p.live*p.size <= fullest && p.capacity() <= room {
				s.unlist(number)
				p.draining, room = true, room-p.capacity()
			}
		}
	}
}

// Draining reports whether a buffer lies in a page that Drain has chosen.
func (s *Slab) Draining(r Ref) bool { return s.pages[r>>indexBits].draining }
