package crdt

import (
	"bytes"
	"fmt"
	"iter"
)

// Item is a piece of a key's value that names no dot, so it can be put into a
// database with another history.
type Item struct{ Member, Payload []byte }

// Items yields the value of a key of type t, without bookkeeping or entries that lost to others.
func Items(k *Key, t Type) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		if k.Exists() {
			typeSpecs[t].items(k)(yield)
		}
	}
}

// cellItems yields the greatest payload of each cell, from a member on.
func cellItems(k *Key, from []byte) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		k.ascend(from, func(c cell) bool { return yield(Item{c.member(), greatest(c)}) })
	}
}

func everyCell(k *Key) iter.Seq[Item] { return cellItems(k, nil) }

// Check fails unless Items could have yielded the item for type t.
func (item Item) Check(t Type) error {
	if err := t.Check(); err != nil {
		return err
	}
	if !typeSpecs[t].valid(item) {
		return fmt.Errorf("it is not a value of type %s", t)
	}
	return nil
}

// IsKeyExpiry reports whether the item, of a Redis key, is the expiry of the whole key.
func (item Item) IsKeyExpiry() bool { return bytes.Equal(item.Member, expiryMember) }

// IsExpiry reports whether the item, of a Redis key, is an expiry, which must stay with the item before it.
func (item Item) IsExpiry() bool { return item.IsKeyExpiry() || isFieldExpiry(item.Member) }

// NeedsLevel2 reports whether the item, of a key of type t, is one that cluster level 1 cannot hold.
func (item Item) NeedsLevel2(t Type) bool {
	return t == Library || t == Redis && (kindOf(item.Member).isSequence() || isFieldExpiry(item.Member))
}

// Transplant puts checked items into a key of type t. If first is set they replace
// what this replica has seen of it, and otherwise they follow the items before them.
func Transplant(k *Key, c *Change, t Type, items []Item, first bool) error {
	spec := &typeSpecs[t]
	if spec.single && (!first || len(items) > 1) {
		return fmt.Errorf("a key of type %s has one value", t)
	}
	if first {
		Delete(k, c, t)
	}
	if spec.put != nil {
		spec.put(k, c, items)
		return nil
	}
	for _, item := range items {
		if !first && item.IsKeyExpiry() { // it comes again, in case the key has expired and been swept meanwhile
			c.addMissing(k, item)
		} else {
			c.mutate(adds, item.Member, item.Payload)
		}
	}
	return nil
}
