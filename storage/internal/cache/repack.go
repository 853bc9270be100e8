package cache

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

const (
	// A large key is repacked once edits have stirred so many bytes, and a sixteenth of it. So the
	// work of repacking stays in proportion to that of the edits.
	repackFrom = 1 << 20
	// stirredPerEdit is about the garbage that one edit leaves, beside what it adds.
	stirredPerEdit = 64
)

// repacking is the large keys that wait for crdt.Key.Repack.
type repacking struct {
	waiting []*large
	current *large
	at      crdt.Repacking
}

// stir notes an edit that has changed a key's size by so many bytes.
func (r *repacking) stir(l *large, grown int64) {
	l.stirred += stirredPerEdit + max(grown, -grown)
	l.calm = false
	if !l.toRepack && l.stirred >= repackFrom && l.stirred >= l.size()/16 {
		r.waiting, l.toRepack = append(r.waiting, l), true
	}
}

// ChooseRepack chooses a key that has not been edited since the last call, and reports whether there is one.
//
// A cache that is half full repacks nothing, since shedding part of a repacked key may free no memory.
func (c *Cache) ChooseRepack() bool {
	r := &c.repacking
	r.waiting = slices.DeleteFunc(r.waiting, func(l *large) bool { return l.cache == nil })
	if c.durable() && (!c.Complete() || c.used > c.limit/2) {
		return false
	}
	i := slices.IndexFunc(r.waiting, func(l *large) bool { return l.calm })
	for _, l := range r.waiting {
		l.calm = true
	}
	if i < 0 {
		return false
	}
	r.current, r.at = r.waiting[i], crdt.Repacking{}
	r.current.stirred, r.current.toRepack = 0, false
	r.waiting = slices.Delete(r.waiting, i, i+1)
	return true
}

// Repack does a little of the chosen key, and reports whether it is done.
func (c *Cache) Repack() (done bool) {
	const steps = 8
	r := &c.repacking
	l := r.current
	if l.cache == nil || !l.Key.Resident() {
		r.current = nil
		return true
	}
	before := l.size()
	for i := 0; i < steps && !done; i++ {
		done = l.Key.Repack(&r.at)
	}
	c.used += l.size() - before
	return done
}
