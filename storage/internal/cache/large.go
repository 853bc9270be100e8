package cache

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// Backing is the rows behind a cache.
type Backing interface {
	// Paged reports whether a checkpoint may store large keys as pages.
	Paged() bool
	Page(id crdt.KeyID, hash uint64, page crdt.PageID) (crdt.Page, error)
}

// large is a cached key in tree form. It is that key's crdt.Pager.
type large struct {
	rows.Large
	cache *Cache // nil once it has left
	space crdt.Space
	hash  uint64

	sealed crdt.PageID // a checkpoint has taken the pages up to this one
	stored crdt.PageID // and has written those up to this one
	budget *Budget     // of whoever is using it; nil if that has none
	queued bool        // for shedding

	// See repack.go.
	stirred        int64
	toRepack, calm bool
}

// largeOverhead is the memory that a large key takes beside its name and its pages.
const largeOverhead = 768

func (l *large) id() crdt.KeyID { return crdt.KeyID{Space: l.space, Name: l.Name} }

func (l *large) size() int64 { return int64(largeOverhead + len(l.Name) + l.Key.Size()) }

// adopt makes k the key. It is the last one, or a changed copy of that.
func (l *large) adopt(k *crdt.Key) {
	l.Key = k
	k.SetPager(l)
	k.Seal(l.sealed)
}

// Budget is how much work a call may do on large keys while other clients wait. A call that
// overspends it, or needs a page from disk, is abandoned with ErrSlow or a MissingPage; see rows.Catch.
type Budget struct{ Left int }

// ErrSlow abandons a call that has spent its Budget.
var ErrSlow = errors.New("the call would hold up other clients")

// Spend counts work, in cells. A nil Budget has no end.
func (b *Budget) Spend(work int) {
	if b == nil {
		return
	}
	b.Left -= work
	if b.Left < 0 {
		rows.Abandon(ErrSlow)
	}
}

// MissingPage is the ErrSlow of a call that may be quick once a page is in memory.
type MissingPage struct {
	key  *large
	page crdt.PageID
}

func (m *MissingPage) Error() string { return ErrSlow.Error() }
func (m *MissingPage) Unwrap() error { return ErrSlow }

// Read reads the page, and needs no lock. A checkpoint may have replaced it meanwhile.
func (m *MissingPage) Read(from Backing) (crdt.Page, error) {
	return from.Page(m.key.id(), m.key.hash, m.page)
}

// Keep puts in memory what m.Read returned, if the key still lacks it.
func (c *Cache) Keep(m *MissingPage, page crdt.Page) {
	if l := m.key; l.cache == c {
		before := l.size()
		l.Key.Keep(page)
		c.used += l.size() - before
	}
}

// Spend implements crdt.Pager.
func (l *large) Spend(work int) { l.budget.Spend(work) }

// Page implements crdt.Pager.
func (l *large) Page(id crdt.PageID) crdt.Page {
	missing := &MissingPage{l, id}
	if l.budget != nil {
		rows.Abandon(missing)
	}
	page, err := missing.Read(l.cache.backing)
	if err != nil {
		rows.Abandon(err)
	}
	return page
}

// LargeKey returns a key if it is cached and large, and otherwise nil. The caller reads no page of it.
func (c *Cache) LargeKey(id crdt.KeyID) *crdt.Key {
	if p := c.Find(id); p.slot != nil && c.largeAt(p.slot.Ref) != nil {
		return c.key(p.slot.Ref)
	}
	return nil
}

// HasLarge reports whether any cached key is large.
func (c *Cache) HasLarge() bool { return len(c.large) > len(c.freeLarge) }
