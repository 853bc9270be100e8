package batch

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// apply makes one write to a key.
func apply(k *crdt.Key, next *crdt.Dot, write func(*crdt.Change)) {
	c := crdt.Change{Level2: true}
	c.Reset(*next)
	write(&c)
	e := c.Edit(crdt.KeyID{})
	k.Apply(e, nil)
	next.Seq += e.Count
}

func TestAPieceThatArrivesAfterASweepStillExpires(t *testing.T) {
	const deadline, fieldDeadline = 5000, 4000
	source, next := new(crdt.Key).Expand(), crdt.Dot{Origin: 1, Seq: 1}
	for i := range 3 * maxItems {
		apply(source, &next, func(c *crdt.Change) {
			new(crdt.Open(source, 1)).SetFieldUntil(c, fmt.Append(nil, i), nil, int64(min(i%3, 1)*fieldDeadline))
		})
	}
	apply(source, &next, func(c *crdt.Change) { new(crdt.Open(source, 1)).Expire(c, deadline) })

	fields := 0
	for piece := range Split(crdt.KeyID{}, source) {
		k := new(crdt.Key).Expand() // the earlier pieces have been swept
		apply(k, &next, func(c *crdt.Change) {
			if err := cmp.Or(Read(piece.Append(nil), Piece.Check), crdt.Transplant(k, c, crdt.Redis, piece.Items, piece.First)); err != nil {
				t.Fatal(err)
			}
		})
		o, whole := crdt.Open(k, 1), crdt.Open(source, 1)
		if o.Deadline != deadline {
			t.Fatalf("the piece after %d fields has the deadline %d", fields, o.Deadline)
		}
		for field := range o.Unordered() {
			got, _ := o.FieldDeadline(field.Name)
			if want, _ := whole.FieldDeadline(field.Name); got != want {
				t.Fatalf("the field %s has the deadline %d, not %d", field.Name, got, want)
			}
			fields++
		}
	}
	if fields != 3*maxItems {
		t.Errorf("%d fields arrived", fields)
	}
}
