package cache

import "github.com/sluicedb/sluice/crdt"

const (
	// A large key that is smaller than this is only ever evicted whole.
	shedFrom = 32 << 10
	// shedSteps bounds the calls of crdt.Key.Shed for one Evict.
	shedSteps = 32
)

// shedding is the large keys that the hand has passed, and whose pages it has yet to go round.
type shedding struct {
	queue []*large
	round crdt.Shedding // of the first
}

func (s *shedding) add(l *large) {
	if l.stored > 0 && !l.queued && l.Key.Size() >= shedFrom {
		s.queue, l.queued = append(s.queue, l), true
	}
}

// shedSome drops some unused pages of the first key in the queue, and reports whether its round is over.
func (c *Cache) shedSome() (over bool) {
	s := &c.shedding
	l := s.queue[0]
	over = l.cache == nil || c.shed(l, &s.round)
	if over {
		l.queued, s.queue[0] = false, nil
		s.queue, s.round = s.queue[1:], crdt.Shedding{}
	}
	return over
}

func (c *Cache) shed(l *large, round *crdt.Shedding) (over bool) {
	p := Place{ID: l.id(), Hash: l.hash}
	p.slot = c.tables[l.space].Find(l.hash, func(ref uint32) bool { return c.largeAt(ref) == l })
	if c.owedToSnapshot(l.space, p.slot) { // which cannot read pages
		c.touch(&p)
	}
	c.evicted.add(l.hash, c.limit)
	round.Stored, round.Spared = l.stored, 0
	if l == c.giant {
		round.Spared = int(c.limit / 2)
	}
	before := l.size()
	over = l.Key.Shed(round)
	c.used += l.size() - before
	return over
}
