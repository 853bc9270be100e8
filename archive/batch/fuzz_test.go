package batch

import (
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// A client sends these. A piece that passes its check must make a key whose own pieces pass too.
func FuzzPieces(f *testing.F) {
	id := crdt.KeyID{Space: crdt.NewSpace(0, crdt.Redis), Name: []byte("k")}
	for _, write := range []func(*crdt.Object, *crdt.Change){
		func(o *crdt.Object, c *crdt.Change) { o.Set(c, []byte("text"), 99999999999999) },
		func(o *crdt.Object, c *crdt.Change) {
			o.SetFieldUntil(c, []byte("field"), []byte("text"), 99999999999999)
		},
		func(o *crdt.Object, c *crdt.Change) { o.SetScore(c, []byte("member"), 1.5) },
		func(o *crdt.Object, c *crdt.Change) { o.FillList(c, [][]byte{[]byte("a"), []byte("b")}) },
	} {
		k, change := new(crdt.Key), crdt.Change{Level2: true}
		change.Reset(crdt.Dot{Origin: 7, Seq: 1})
		write(new(crdt.Open(k, 1)), &change)
		k.Apply(change.Edit(id), nil)
		for piece := range Split(id, k) {
			for fragment := range Fragments("attempt", piece.Append(nil)) {
				f.Add(fragment)
			}
		}
	}
	for fragment := range Fragments("attempt", Piece{Key: crdt.KeyID{Space: 0x0f}, First: true}.Append(nil)) { // of no known type
		f.Add(fragment)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		fragment, err := ReadFragment(encoded)
		if err != nil {
			return
		}
		_ = Read(fragment.Data, func(p Piece) error { // an error is a right answer
			k, change := new(crdt.Key), crdt.Change{Level2: true}
			change.Reset(crdt.Dot{Origin: 7, Seq: 1})
			if p.Check() != nil || crdt.Transplant(k, &change, p.Key.Space.Type(), p.Items, p.First) != nil {
				return nil
			}
			k.Apply(change.Edit(p.Key), nil)
			for again := range Split(p.Key, k) {
				if err := again.Check(); err != nil {
					t.Fatalf("%+v is taken, and gives %+v: %v", p, again, err)
				}
			}
			return nil
		})
	})
}
