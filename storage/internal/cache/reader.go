package cache

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// Reader is what one goroutine needs to read keys while others do the same. The zero value is ready.
// It is the crdt.Pager of the large keys that it reads.
type Reader struct {
	lens   crdt.Lens
	budget *Budget
}

// Peek returns a key, until the Reader's next use. It returns nil if only Key can, because that key is
// cold or may be the giant. The caller's work counts against a Budget, and is abandoned with ErrSlow at a page that is not in memory.
func (c *Cache) Peek(r *Reader, id crdt.KeyID, budget *Budget) *crdt.Key {
	var p Place
	c.Locate(&p, id)
	switch {
	case p.Cold:
		return nil
	case p.slot == nil:
		return r.lens.Packed(nil)
	}
	l := c.largeAt(p.slot.Ref)
	switch {
	case l == nil:
		return r.lens.Packed(c.smallAt(p.slot.Ref).packed())
	case c.durable() && l.size() > c.limit/2:
		return nil
	}
	r.budget = budget
	return r.lens.Large(l.Key, r)
}

// Clear lets go of the last key.
func (r *Reader) Clear() { r.lens.Clear() }

// Spend implements crdt.Pager.
func (r *Reader) Spend(work int) { r.budget.Spend(work) }

// Page implements crdt.Pager.
func (*Reader) Page(crdt.PageID) crdt.Page {
	rows.Abandon(ErrSlow)
	return crdt.Page{}
}
