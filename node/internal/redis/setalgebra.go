package redis

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// A combination yields each member of its result once.
type combination func(sets []*crdt.Object) iter.Seq[[]byte]

func union(sets []*crdt.Object) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		seen := map[string]bool{}
		for _, set := range sets {
			for e := range set.Elements() {
				if !seen[string(e.Name)] && !yield(e.Name) {
					return
				}
				seen[string(e.Name)] = true
			}
		}
	}
}

// sift yields the members of the first set that are in all of the others, or in none.
func sift(sets []*crdt.Object, inOthers bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for e := range sets[0].Elements() {
			if !slices.ContainsFunc(sets[1:], func(o *crdt.Object) bool { return o.Has(e.Name) != inOthers }) && !yield(e.Name) {
				return
			}
		}
	}
}

func intersection(sets []*crdt.Object) iter.Seq[[]byte] {
	slices.SortFunc(sets, func(a, b *crdt.Object) int { return cmp.Compare(a.Len(), b.Len()) })
	return sift(sets, true)
}

func difference(sets []*crdt.Object) iter.Seq[[]byte] { return sift(sets, false) }

// openSets returns copies, which outlast the use of other keys.
func openSets(c *engine.Context, names [][]byte) (sets []*crdt.Object, err error) {
	for _, name := range names {
		o, err := c.Lookup(name, crdt.Set)
		if err != nil {
			return nil, err
		}
		sets = append(sets, new(o.Detach()))
	}
	return sets, nil
}

func combine(result combination) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		sets, err := openSets(c, args)
		if err != nil {
			return err
		}
		// One list of them all would be copied as it grew, and nothing else in the process runs during a long copy.
		const perList = 4096
		lists, size := [][][]byte{nil}, 0
		for name := range result(sets) {
			if size == len(lists)*perList {
				lists = append(lists, make([][]byte, 0, perList))
			}
			lists[size/perList], size = append(lists[size/perList], name), size+1
		}
		c.Out.Set(size)
		for _, list := range lists {
			for _, name := range list {
				c.Out.Bulk(name)
			}
		}
		return nil
	}
}

func combineInto(result combination) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		sets, err := openSets(c, args[1:])
		if err != nil {
			return err
		}
		size := 0
		err = storeElements(c, args[0], crdt.Set, func(yield func(crdt.Element) bool) {
			for name := range result(sets) {
				size++
				if !yield(crdt.Element{Name: name}) {
					return
				}
			}
		})
		return replyCount(c, size, err)
	}
}

// storeElements replaces a key in one write, which is refused whole if it is too large.
func storeElements(c *engine.Context, name []byte, kind crdt.Kind, elements iter.Seq[crdt.Element]) error {
	return c.Change(name, engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
		o.Fill(change, kind, elements)
		return nil
	})
}

func sinterCard(c *engine.Context, args [][]byte) error {
	n, err := integerFrom(args[0], 1, engine.Failf("numkeys should be greater than 0"))
	if err != nil {
		return err
	} else if n >= len(args) {
		return engine.Failf("Number of keys can't be greater than number of args")
	}
	limit, found := 0, 0
	for options := args[1+n:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !engine.Is(options[0], "LIMIT") {
			return engine.ErrSyntax
		}
		limit, err = integerFrom(options[1], 0, engine.Failf("LIMIT can't be negative"))
		if err != nil {
			return err
		}
	}
	sets, err := openSets(c, args[1:1+n])
	if err != nil {
		return err
	}
	for range intersection(sets) {
		found++
		if found == limit {
			break
		}
	}
	return replyCount(c, found, nil)
}
