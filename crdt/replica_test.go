package crdt

import (
	"slices"
	"testing"
)

// replica is the least that can hold one key: a vector, and the frames that made it.
type replica struct {
	origin Origin
	key    *Key
	vector Vector
	log    [][]byte
}

func newReplica(origin Origin, tree bool) *replica {
	r := &replica{origin: origin, key: new(Key)}
	if tree {
		r.key = r.key.Expand()
	}
	return r
}

// write runs a command, and passes its frame through the encoding as a peer's would be.
func (r *replica) write(t testing.TB, command func(*Key, *Change)) {
	t.Helper()
	c := Change{Level2: true}
	c.Reset(Dot{r.origin, r.vector.Get(r.origin) + 1})
	command(r.key, &c)
	if e := c.Edit(KeyID{Name: []byte("k")}); e.Count > 0 {
		f := Frame{First: e.First, Count: e.Count, Deps: r.vector.Clone(), Body: e.Append(nil)}
		if !r.receive(t, f.Append(nil)) {
			t.Fatal("a replica refused its own frame")
		}
	}
}

func (r *replica) receive(t testing.TB, encoded []byte) bool {
	t.Helper()
	f, err := DecodeFrame(encoded)
	if err != nil {
		t.Fatal(err)
	}
	if !f.Ready(r.vector) {
		return false
	}
	for e := range f.Edits {
		before := r.key.Size()
		r.key.Apply(e, nil)
		if r.key.tree == nil && r.key.Size() > before+e.Growth() {
			t.Fatalf("an edit grew a key by %d bytes, past its bound of %d", r.key.Size()-before, e.Growth())
		}
	}
	r.vector.Advance(f.Last())
	r.log = append(r.log, encoded)
	return true
}

func (r *replica) pull(t testing.TB, from *replica) {
	t.Helper()
	for _, encoded := range from.log {
		r.receive(t, encoded)
	}
}

// join is a state transfer.
func (r *replica) join(from *replica) {
	live := map[Dot]bool{}
	for e := range from.key.Entries {
		live[e.Dot] = true
	}
	r.key.Drop(func(d Dot) bool { return from.vector.Has(d) && !live[d] })
	for _, e := range slices.Collect(from.key.Expand().Entries) {
		if !r.vector.Has(e.Dot) {
			r.key.Add(e)
		}
	}
	r.vector.Join(from.vector)
}
