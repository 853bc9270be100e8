package rows

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// abandoned is what a crdt.Pager panics with. The data types read a key in many places, and an error
// returned from each would be paid for by every command, though few ever meet a page that is not in memory.
type abandoned struct{ err error }

// Abandon ends all calls up to the nearest that has deferred Catch, which then returns err.
func Abandon(err error) { panic(abandoned{err}) }

// Catch must be deferred by whoever uses a key that may need its Pager.
func Catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case abandoned:
		*err = cause.err
	default:
		panic(cause)
	}
}

// ReadError is a Pager's failure to read a page.
type ReadError struct{ error }

func (e ReadError) Unwrap() error { return e.error }

// ErrNoPage reports a page that the rows do not hold.
var ErrNoPage = errors.New("a page of a large key is missing")

// getter returns a row's value without its checksum, or nil.
type getter func(key []byte) ([]byte, error)

// pageDot is the name under which the parts of a page are stored. No origin is zero.
func pageDot(id crdt.PageID) crdt.Dot { return crdt.Dot{Seq: uint64(id)} }

// firstPart returns the start of what is stored under a dot, and how many parts that has: none if it is not there.
func (get getter) firstPart(head []byte, dot crdt.Dot) (piece []byte, count uint16, err error) {
	value, err := get(part{dot, 0}.append(slices.Clip(head)))
	_, count, piece = readPart(nil, value)
	return piece, count, err
}

func (get getter) page(head []byte, id crdt.PageID) (crdt.Page, error) {
	joined, count, err := get.firstPart(head, pageDot(id))
	if count > 1 {
		joined = slices.Grow(joined, int(count-1)*partSize)
	}
	found := count > 0
	for i := uint16(1); i < count && found && err == nil; i++ {
		var value []byte
		value, err = get(part{pageDot(id), i}.append(slices.Clip(head)))
		_, _, piece := readPart(nil, value)
		joined, found = append(joined, piece...), value != nil
	}
	if err == nil && !found {
		err = ErrNoPage
	}
	if err != nil {
		return crdt.Page{}, ReadError{err}
	}
	page, err := crdt.DecodePage(id, joined)
	if err != nil {
		return page, ReadError{fmt.Errorf("a page of a large key: %w", err)}
	}
	return page, nil
}

// Page reads one page of a key. Any error is a ReadError.
func (s *Store) Page(id crdt.KeyID, hash uint64, page crdt.PageID) (crdt.Page, error) {
	return getter(s.get).page(appendHeadKey(nil, id, hash), page)
}

// recentPages is enough for the paths to a few leaves of each of a key's trees.
const recentPages = 16

// pager is the crdt.Pager of a key that is used outside the database's lock, by one goroutine.
type pager struct {
	get    getter
	head   []byte
	recent []crdt.Page // the latest first
}

func (p *pager) Spend(int) {}

func (p *pager) Page(id crdt.PageID) crdt.Page {
	i := slices.IndexFunc(p.recent, func(page crdt.Page) bool { return page.ID == id })
	if i < 0 {
		page, err := p.get.page(p.head, id)
		if err != nil {
			Abandon(err)
		}
		p.recent = append(p.recent[:min(len(p.recent), recentPages-1)], page)
		i = len(p.recent) - 1
	}
	page := p.recent[i]
	copy(p.recent[1:], p.recent[:i])
	p.recent[0] = page
	return page
}
