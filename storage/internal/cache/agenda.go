package cache

import "github.com/sluicedb/sluice/crdt"

// A space is cut by hash into stretches, which lie in pages.
const (
	pageSize  = 128
	stretches = pageSize * pageSize
	// StretchWidth is the scan positions in one stretch.
	StretchWidth = EndPosition / stretches
)

// agenda says where a sweep has work: for each stretch, a time before which none
// of its keys is due. Its size does not grow with the keys, and it covers those
// that are not cached. Zero means never.
type agenda struct{ pages [spaces]*[pageSize]*page }

type page struct {
	earliest int64 // no later than any of due
	due      [pageSize]int64
}

func sooner(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Schedule notes that the key at a position is due after a Unix millisecond.
func (a *agenda) Schedule(space crdt.Space, position uint64, due int64) {
	if due == 0 {
		return
	}
	if a.pages[space] == nil {
		a.pages[space] = new([pageSize]*page)
	}
	stretch := position / StretchWidth
	p := a.pages[space][stretch/pageSize]
	if p == nil {
		p = new(page)
		a.pages[space][stretch/pageSize] = p
	}
	p.earliest, p.due[stretch%pageSize] = sooner(p.earliest, due), sooner(p.due[stretch%pageSize], due)
}

// Stretch numbers the stretches of all spaces in order.
type Stretch uint64

// Start returns the stretch's space and first position.
func (s Stretch) Start() (crdt.Space, uint64) {
	return crdt.Space(s / stretches), uint64(s%stretches) * StretchWidth
}

// Beside returns the stretch of the same space that a number picks.
func (s Stretch) Beside(pick uint64) Stretch { return s - s%stretches + Stretch(pick%stretches) }

// NextDue returns the first stretch from one on that is due before a time.
func (a *agenda) NextDue(from Stretch, now int64) (Stretch, bool) {
	for s := from; s < spaces*stretches; s++ {
		pages := a.pages[s/stretches]
		if pages == nil {
			s |= stretches - 1
		} else if p := pages[s%stretches/pageSize]; p == nil || p.earliest == 0 || p.earliest >= now {
			s |= pageSize - 1
		} else if due := p.due[s%pageSize]; due != 0 && due < now {
			return s, true
		}
	}
	return 0, false
}

// Unschedule forgets a stretch that NextDue returned. The caller schedules each of its keys again.
func (a *agenda) Unschedule(s Stretch) {
	p := a.pages[s/stretches][s%stretches/pageSize]
	p.due[s%pageSize], p.earliest = 0, 0
	for _, due := range &p.due {
		p.earliest = sooner(p.earliest, due)
	}
}

// scheduleAll makes every stretch of a space due.
func (a *agenda) scheduleAll(space crdt.Space) {
	for stretch := range uint64(stretches) {
		a.Schedule(space, stretch*StretchWidth, 1)
	}
}

func (a *agenda) cloneAgenda() (out agenda) {
	for space, pages := range &a.pages {
		if pages == nil {
			continue
		}
		out.pages[space] = new([pageSize]*page)
		for i, p := range pages {
			if p != nil {
				out.pages[space][i] = new(*p)
			}
		}
	}
	return out
}
