package sim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
)

// newSequenceCommand leaves it to chooseElements which of a list's elements Number stands for.
func (r *run) newSequenceCommand(kind oracle.Kind) oracle.Command {
	c := oracle.Command{Kind: kind, Value: r.newValue()}
	if kind == oracle.Listed {
		c.Verb, c.Number = oneOf(r, oracle.Ins, oracle.Ins, oracle.Ins, oracle.Set, oracle.Rm, oracle.Trim), r.random.Uint64N(64)
		return c
	}
	c.Verb = oneOf(r, oracle.Ins, oracle.Ins, oracle.Ins, oracle.Ins, oracle.Ins, oracle.Rm, oracle.TrimAt, oracle.Set, oracle.Deliver, oracle.Deliver, oracle.Ack, oracle.Clr)
	c.Number = uint64(1 + len(r.writes)/4 + r.random.IntN(4))
	switch c.Verb {
	case oracle.Rm, oracle.TrimAt:
		c.Number -= r.random.Uint64N(min(c.Number, 16))
	case oracle.Deliver, oracle.Ack:
		c.Number %= 6
		c.Value = oneOf(r, "a", "b")
	default:
	}
	return c
}

// An element's text is its name, an equals sign and its value.
func elementText(e oracle.Item) []byte { return []byte(e.Field + "=" + e.Value) }

func listItems(o crdt.Object, start crdt.End) (items []oracle.Item) {
	if o.Kind != crdt.List {
		return nil
	}
	for text := range o.Texts(0, o.Len(), start) {
		name, value, _ := strings.Cut(string(text), "=")
		items = append(items, oracle.Item{Field: name, Value: value})
	}
	return items
}

func namesOf(items []oracle.Item) (names []string) {
	for _, item := range items {
		names = append(names, item.Field)
	}
	return names
}

func elementNames(o crdt.Object) []string { return namesOf(listItems(o, crdt.Left)) }

func (n *node) seeOrder(names []string) {
	if err := n.order.See(names); err != nil {
		n.fail(Value, "on %s, %v", n.name, err)
	}
}

// insertion returns the place at which an Ins adds elements to a list, and how many. Only a push has several.
func insertion(c oracle.Command, size int) (at, count int) {
	switch n := int(c.Number); n % 4 {
	case 0:
		return 0, 1 + n/16*n/32
	case 1:
		return size, 1 + n/16*n/32
	default:
		return min(1+n%3, size), 1 // often the same place, so that positions get deep
	}
}

// kept returns the places that a Trim leaves.
func kept(c oracle.Command, size int) (from, to int) {
	from = min(int(c.Number%8), size)
	return from, max(size-int(c.Number/8), from)
}

// chooseElements returns those that a command adds, sets or removes, and notes the order that it means them to have.
func (n *node) chooseElements(c oracle.Command, o crdt.Object) (chosen []oracle.Item) {
	all := listItems(o, crdt.Left)
	switch {
	case c.Verb == oracle.Ins:
		at, count := insertion(c, len(all))
		for range count {
			n.elements++
			chosen = append(chosen, oracle.Item{Field: "e" + strconv.Itoa(n.elements), Value: c.Value})
		}
		n.seeOrder(namesOf(slices.Insert(all, at, chosen...)))
		return chosen
	case len(all) == 0:
		return nil
	case c.Verb == oracle.Trim:
		from, to := kept(c, len(all))
		return slices.Delete(all, from, to)
	}
	return []oracle.Item{{Field: all[int(c.Number)%len(all)].Field, Value: c.Value}}
}

func performOnList(c oracle.Command, o *crdt.Object, change *crdt.Change) {
	var texts [][]byte
	for _, e := range c.Elements {
		texts = append(texts, elementText(e))
	}
	switch at, _ := insertion(c, o.Len()); {
	case len(texts) == 0:
	case c.Verb == oracle.Ins && len(texts) == 1:
		o.Insert(change, at, texts[0])
	case c.Verb == oracle.Ins && at == 0:
		slices.Reverse(texts)
		o.Push(change, crdt.Left, texts)
	case c.Verb == oracle.Ins:
		o.Push(change, crdt.Right, texts)
	case c.Verb == oracle.Set:
		o.SetAt(change, int(c.Number)%o.Len(), texts[0])
	case c.Verb == oracle.Rm:
		o.RemoveAt(change, []int{int(c.Number) % o.Len()})
	default:
		from, to := kept(c, o.Len())
		o.Trim(change, from, to)
	}
}

var groupName = []byte("g")

func performOnStream(c oracle.Command, s crdt.StreamView, change *crdt.Change) {
	id := crdt.StreamID{Ms: c.Number}
	g, hasGroup := s.Group(groupName)
	g.Last = id
	switch {
	case c.Verb == oracle.Ins && id.Compare(s.History().Last) > 0:
		// Of two entries with one id the greater shows, and a word begins with its length.
		s.Add(change, id, [][]byte{[]byte(c.Value[:1]), []byte(strconv.Itoa(1e6 + len(c.Value))), []byte("value"), []byte(c.Value)})
	case c.Verb == oracle.Rm:
		s.Delete(change, id)
	case c.Verb == oracle.TrimAt:
		s.Trim(change, s.Before(id))
	case c.Verb == oracle.Set && !hasGroup:
		g.Create(change)
	case !hasGroup:
	case c.Verb == oracle.Clr:
		g.Destroy(change)
	case c.Verb == oracle.Deliver:
		g.Deliver(change, crdt.Pending{ID: id, Consumer: []byte(c.Value)})
		g.Save(change)
	case c.Verb == oracle.Ack:
		g.Acknowledge(change, id)
	}
}

// sequenceItems reads a list or a stream, as objectValue does.
func sequenceItems(o *crdt.Object, expect func(agrees bool, what string)) []oracle.Item {
	if o.Kind == crdt.List {
		items, backwards := listItems(*o, crdt.Left), listItems(*o, crdt.Right)
		slices.Reverse(backwards)
		expect(slices.Equal(items, backwards) && len(items) == o.Len(), "the walk from the right")
		return items
	}
	s := o.Stream()
	items := []oracle.Item{{Field: oracle.LastField, Value: oracle.ID(s.History().Last.Ms)}}
	for e := range s.Entries(0, s.Len(), false) {
		_, found := s.Entry(e.ID)
		expect(found && s.Before(e.ID) == len(items)-1, "a lookup")
		items = append(items, oracle.Item{Field: oracle.EntryField(e.ID.Ms), Value: string(slices.Collect(e.Words)[3])})
	}
	g, hasGroup := s.Group(groupName)
	if hasGroup {
		items = append(items, oracle.Item{Field: oracle.GroupField, Value: oracle.ID(g.Last.Ms)})
	}
	for p := range g.AllPending().From(crdt.StreamID{}) {
		items = append(items, oracle.Item{Field: oracle.PendingField(p.ID.Ms), Value: string(p.Consumer)})
		expect(slices.ContainsFunc(slices.Collect(g.OwnedBy(p.Consumer).From(p.ID)), func(own crdt.Pending) bool { return own.ID == p.ID }), "a consumer's list")
	}
	return items
}
