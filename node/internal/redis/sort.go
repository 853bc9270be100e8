package redis

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// keyPattern is what follows BY or GET. Its first star stands for an element, and -> after that begins the name of a hash's field.
type keyPattern struct {
	itself        bool // it is #, which stands for the element
	starred       bool // otherwise it names no key
	before, after []byte
	field         []byte // empty for a string
}

func parseKeyPattern(word []byte) keyPattern {
	text := engine.CString(word)
	star := bytes.IndexByte(text, '*')
	if star < 0 {
		return keyPattern{itself: string(text) == "#"}
	}
	p := keyPattern{starred: true, before: word[:star], after: word[star+1:]}
	if arrow := bytes.Index(text[star+1:], []byte("->")); arrow >= 0 && star+1+arrow+2 < len(text) {
		p.after, p.field = p.after[:arrow], p.after[arrow+2:]
	}
	return p
}

// find returns the value that the pattern names for an element, or nil. It lasts until the next key is used.
func (p *keyPattern) find(c *engine.Context, element []byte) ([]byte, error) {
	if !p.starred {
		return either(p.itself, element, nil), nil
	}
	c.Session.Spend(1 + (len(p.before)+len(element)+len(p.after))/crdt.BytesPerWork)
	o, err := c.Lookup(append(append(append(c.Scratch[:0], p.before...), element...), p.after...), engine.AnyKind)
	var text []byte
	var present bool
	switch {
	case err != nil:
	case len(p.field) == 0 && o.Kind == crdt.String:
		text, present = o.Text(), true
	case len(p.field) > 0 && o.Kind == crdt.Hash:
		text, present = o.Field(p.field)
	}
	if present && text == nil {
		text = []byte{}
	}
	return text, err
}

// sorting is one call of SORT.
type sorting struct {
	by            keyPattern
	unsorted      bool // some BY names no key, so the elements keep their order
	gets          []keyPattern
	descending    bool
	alpha         bool
	offset, count int64
	destination   [][]byte // one, or none
	kept          int      // bytes of other keys' values that it has copied
}

func parseSort(options [][]byte, mayStore bool) (s sorting, err error) {
	s.by.itself, s.count = true, -1
	for ; len(options) > 0 && err == nil; options = options[1:] {
		switch word, more := options[0], len(options)-1; {
		case engine.Is(word, "ASC"), engine.Is(word, "DESC"):
			s.descending = engine.Is(word, "DESC")
		case engine.Is(word, "ALPHA"):
			s.alpha = true
		case engine.Is(word, "LIMIT") && more >= 2:
			s.offset, s.count, err = integerPair(options[1], options[2])
			options = options[2:]
		case engine.Is(word, "STORE") && more >= 1 && mayStore:
			s.destination, options = options[1:2], options[1:]
		case engine.Is(word, "BY") && more >= 1:
			s.by, options = parseKeyPattern(options[1]), options[1:]
			s.unsorted = s.unsorted || !s.by.starred
		case engine.Is(word, "GET") && more >= 1:
			s.gets, options = append(s.gets, parseKeyPattern(options[1])), options[1:]
		default:
			err = engine.ErrSyntax
		}
	}
	if s.gets == nil {
		s.gets = []keyPattern{{itself: true}}
	}
	return s, err
}

// planSort says that the command finds its keys as it goes, as a script does, if a pattern names any.
func planSort(step *engine.Plan, args [][]byte) {
	s, _ := parseSort(args[1:], true)
	step.OpenEnded = step.OpenEnded || s.by.starred || slices.ContainsFunc(s.gets, func(p keyPattern) bool { return p.starred })
}

// keep copies a value, so that it outlasts the use of other keys.
func (s *sorting) keep(c *engine.Context, text []byte) ([]byte, error) {
	const perValue = 24 // the slice that refers to it
	s.kept += perValue + len(text)
	if s.kept > engine.MaxReply {
		return nil, engine.Limit(engine.Failf("SORT would hold more than 1 GiB of values; sort fewer elements, or use LIMIT"))
	}
	c.Session.Spend(1 + len(text)/crdt.BytesPerWork)
	return bytes.Clone(text), nil
}

// sortable is an element, with what it is sorted by.
type sortable struct {
	element []byte
	number  float64
	text    []byte // for ALPHA; nil if its key is missing, which comes first
}

// elementsOf returns the elements of a list, a set or a sorted set in their own order. None of them is nil.
func elementsOf(c *engine.Context, o *crdt.Object) []sortable {
	size := o.Len()
	c.Session.Spend(size)
	all := make([]sortable, 0, size)
	add := func(text []byte) bool {
		all = append(all, sortable{element: either(text == nil, []byte{}, text)})
		return true
	}
	switch o.Kind {
	case crdt.List:
		o.Texts(0, size, crdt.Left)(add)
	case crdt.ZSet:
		o.Ranking().Range(0, size, false)(func(s crdt.Scored) bool { return add(s.Name) })
	default:
		o.Elements()(func(e crdt.Element) bool { return add(e.Name) })
	}
	return all
}

// weigh finds what an element is sorted by.
func (s *sorting) weigh(c *engine.Context, item *sortable) (err error) {
	text, err := s.by.find(c, item.element)
	switch {
	case err != nil:
	case s.alpha && s.by.starred:
		item.text, err = s.keep(c, text)
	case s.alpha:
		item.text = text
	case len(engine.CString(text)) > 0:
		number, inRange, ok := strtod(bytes.TrimLeft(engine.CString(text), cSpace))
		const leastNormal = 0x1p-1022 // C calls a smaller number out of range
		if !ok || !inRange || number != 0 && math.Abs(number) < leastNormal {
			return engine.Failf("One or more scores can't be converted into double")
		}
		item.number = number
	}
	return err
}

func (s *sorting) compare(a, b *sortable) (order int) {
	switch {
	case s.alpha:
		order = cmp.Or(bytes.Compare(a.text, b.text), btoi(a.text != nil)-btoi(b.text != nil))
	case a.number != b.number:
		order = cmp.Compare(a.number, b.number)
	default:
		order = bytes.Compare(a.element, b.element)
	}
	return either(s.descending, -order, order)
}

// arrange returns the elements that LIMIT leaves, in order.
func (s *sorting) arrange(c *engine.Context, o *crdt.Object) ([]sortable, error) {
	all := elementsOf(c, o)
	if s.unsorted && o.Kind == crdt.Set && (s.destination != nil || c.InScript()) {
		s.by, s.unsorted, s.alpha = keyPattern{itself: true}, false, true // a set has no order of its own, and what is written must not depend on chance
	}
	if !s.unsorted {
		for i := range all {
			if err := s.weigh(c, &all[i]); err != nil {
				return nil, err
			}
		}
		sortStably(all, s.compare)
	} else if s.descending && o.Kind != crdt.Set {
		slices.Reverse(all)
	}
	all = all[min(max(s.offset, 0), int64(len(all))):]
	if s.count >= 0 {
		all = all[:min(s.count, int64(len(all)))]
	}
	return all, nil
}

// results passes on the value of each GET for each element.
func (s *sorting) results(c *engine.Context, items []sortable, take func(text []byte) error) error {
	c.Session.Spend(len(items) * len(s.gets))
	for _, item := range items {
		for i := range s.gets {
			text, err := s.gets[i].find(c, item.element)
			if err == nil {
				err = take(text)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sorting) store(c *engine.Context, items []sortable) error {
	var texts [][]byte
	err := s.results(c, items, func(text []byte) (err error) {
		text, err = s.keep(c, text)
		texts = append(texts, text)
		return err
	})
	if err != nil {
		return err
	}
	c.As(pubsub.Event{Class: pubsub.Lists, Name: "sortstore"})
	return replyCount(c, len(texts), c.Change(s.destination[0], engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
		o.FillList(change, texts)
		return nil
	}))
}

func sortKey(mayStore bool) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		s, err := parseSort(args[1:], mayStore)
		if err != nil {
			return err
		}
		o, err := c.LookupAmong(args[0], crdt.List, crdt.Set, crdt.ZSet)
		if err != nil {
			return err
		}
		items, err := s.arrange(c, new(o.Detach()))
		if err != nil {
			return err
		}
		if s.destination != nil {
			return s.store(c, items)
		}
		c.Out.Array(len(items) * len(s.gets))
		return s.results(c, items, func(text []byte) error {
			replyBulkOrNull(c, text, text != nil)
			return checkReply(c)
		})
	}
}
