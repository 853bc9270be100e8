package crdt

import (
	"fmt"
	"slices"
	"testing"
)

// recordingPager has all the pages of a key, and notes those that are read.
type recordingPager struct {
	pages map[PageID]Page
	read  []Page
}

func (p *recordingPager) Spend(int) {}

func (p *recordingPager) Page(id PageID) Page {
	p.read = append(p.read, p.pages[id])
	return p.pages[id]
}

// The list has lost to a hash, whose standing depends on the first and the last of its deadlines.
func TestAPushInPlaceReadsNoPageOfAnotherKind(t *testing.T) {
	list, both := newReplica(1, true), newReplica(2, true)
	push := func(o *Object, c *Change) { o.Push(c, Right, [][]byte{[]byte("element")}) }
	for i := range 300 {
		list.at(t, 1, push)
		both.at(t, 1, func(o *Object, c *Change) { o.SetFieldUntil(c, fmt.Append(nil, i), nil, int64(100+i)) })
	}
	both.pull(t, list)
	list.at(t, 1, push)
	f, err := DecodeFrame(list.log[len(list.log)-1])
	if err != nil {
		t.Fatal(err)
	}
	edit := slices.Collect(f.Edits)[0]

	pager := &recordingPager{pages: map[PageID]Page{}}
	both.key.WalkPages(func(p Page) bool { pager.pages[p.ID] = p; return true })
	k := both.key.Clone()
	k.SetPager(pager)
	for range 8 {
		k.Shed(&Shedding{Stored: k.LastPage()})
	}
	for added := range edit.Added {
		k.cell(added.Member)
	}
	for _, page := range pager.read {
		k.Keep(page)
	}
	pager.read = nil
	inPlace := k.EditsInPlace(&edit)
	k.Apply(edit, nil)
	if inPlace != (len(pager.read) == 0) {
		t.Errorf("EditsInPlace is %t for an edit that reads %d pages", inPlace, len(pager.read))
	}
}

// A peer's frame is judged whole before any of it is applied, though its pops may empty the page that its pushes were judged by.
func TestEditsThatAreJudgedTogetherReadNoPage(t *testing.T) {
	writer := newReplica(1, true)
	edit := func(write func(*Object, *Change)) Edit {
		writer.at(t, 1, write)
		return slices.Collect(new(must(DecodeFrame(writer.log[len(writer.log)-1]))).Edits)[0]
	}
	push := func(o *Object, c *Change) { o.Push(c, Left, [][]byte{[]byte("element")}) }
	pop := func(o *Object, c *Change) { o.RemoveAt(c, []int{0}) }
	for range 10 * fanout {
		edit(push)
	}
	peer, stored, inPlace := writer.key.Expand(), new(shelf), 0
	for range 3 * fanout {
		peer = stored.reopen(peer)
		pager := &recordingPager{pages: map[PageID]Page{}}
		for id := range stored.pages {
			pager.pages[id] = stored.Page(id)
		}
		peer.SetPager(pager)
		peer.at(0)
		for _, page := range pager.read { // the way to the first leaf
			peer.Keep(page)
		}
		pager.read = nil
		if peer.Resident() {
			t.Fatal("the list has all its pages in memory")
		}

		frame, judged := []Edit{edit(pop), edit(pop), edit(push)}, true
		for i := range frame {
			judged = judged && peer.EditsInPlaceAfter(&frame[i], i)
		}
		for _, e := range frame {
			peer.Apply(e, nil)
		}
		inPlace += count(judged)
		if judged && len(pager.read) > 0 {
			t.Fatalf("the frame read %d pages", len(pager.read))
		}
	}
	if inPlace == 0 {
		t.Error("no frame was judged to be in place")
	}
}
