package crdt

import (
	"errors"
	"fmt"
	"iter"
)

// This file lists everything that a key can be, on two levels. A Type is chosen by
// the command, and each has a keyspace of its own. Within the type Redis, a Kind is
// chosen by the key's first write, and all kinds share that one keyspace.
//
// To add a type or a kind, give it the next number and a row in its table, and put
// its spec and its functions in a file of its own. Older releases refuse it, so it
// may be written only at a cluster level that brings it.

// Type tells which view reads a key. The numbers are stored, so they never change.
type Type uint8

// The data types.
const (
	Redis Type = iota // strings, hashes, sets, sorted sets, lists and streams, which share one keyspace
	GCount
	PNCount
	TReg
	MVReg
	TLog
	UJSON
	Library // the code of Redis's functions, as a hash. It lies in database 0, but is no part of that

	typeLimit // one past the last type
)

var typeSpecs = [typeLimit]typeSpec{
	Redis: redisSpec, GCount: gCountSpec, PNCount: pnCountSpec,
	TReg: tRegSpec, MVReg: mvRegSpec, TLog: tLogSpec, UJSON: uJSONSpec, Library: librarySpec,
}

// typeSpec is all that code which serves every type needs to know about one.
type typeSpec struct {
	name string // its command word
	// hasRuns is set if its values can be counted up, so that a delete must leave baselines.
	hasRuns bool
	// items yields the value of a key that exists.
	items func(k *Key) iter.Seq[Item]
	// valid reports whether items could have yielded item.
	valid func(item Item) bool
	// put writes items into a key. If it is nil, each item becomes one entry.
	put func(k *Key, c *Change, items []Item)
	// revive is as Revival.Revive. If it is nil, a key that has been written since stays as it is.
	revive func(r Revival, k *Key, c *Change, items []Item, now Time)
	// single is set if a key's whole value is one item.
	single bool
}

// Types lists the data types that a database holds.
func Types() []Type {
	var types []Type
	for t := range typeLimit {
		if t.InDatabase() {
			types = append(types, t)
		}
	}
	return types
}

// InDatabase reports whether the keys of a type count in their database, and go when that is wiped.
func (t Type) InDatabase() bool { return t != Library }

// String returns the type's command word.
func (t Type) String() string {
	if t >= typeLimit {
		return "UNKNOWN"
	}
	return typeSpecs[t].name
}

// Delete removes what this replica has seen of a key of type t.
func Delete(k *Key, c *Change, t Type) {
	if typeSpecs[t].hasRuns {
		c.clear(new(k.view()), String)
		return
	}
	c.removeAll(k)
}

// Kind is a Redis type. If concurrent writes give a key several, the lowest shows.
// The numbers are stored, so they never change.
type Kind uint8

// The kinds.
const (
	None Kind = iota
	String
	Hash
	Set
	ZSet
	List
	Stream

	kindLimit // one past the last kind
)

var kindSpecs = [kindLimit]kindSpec{
	None: {name: "none"}, String: stringSpec, Hash: hashSpec, Set: setSpec, ZSet: zSetSpec, List: listSpec, Stream: streamSpec,
}

// kindSpec is all that code which serves every kind needs to know about one.
type kindSpec struct {
	name string // as TYPE gives it
	// merged returns what a slot shows as one value. The times of v are already set.
	// It is nil for a kind whose slots have no value.
	merged func(o *Object, s slot, v value) value
	// validText reports whether text can be a slot's value. If it is nil, any text can.
	validText func(text []byte) bool
	// validItem takes the place of those two for a sequence, which has no slots.
	validItem func(item Item) bool
}

// String returns the kind as TYPE names it.
func (k Kind) String() string { return kindSpecs[k].name }

func (k Kind) tag() byte { return stringTag + byte(k-String) }

// kindOf returns the kind of a slot's member, and None for any other.
func kindOf(member []byte) Kind {
	if len(member) == 0 || member[0] < stringTag || member[0] >= kindLimit.tag() {
		return None
	}
	return String + Kind(member[0]-stringTag)
}

// ErrUnknown is wrapped by the refusal of a type, a kind or a mutation that this
// release does not know. To store one would be to misread it: a flush of one
// database would pass it over, and a restore would drop it.
var ErrUnknown = errors.New("unknown to this version of sluice")

// Check fails if this release does not know the type.
func (t Type) Check() error {
	if t >= typeLimit {
		return fmt.Errorf("data type %d is %w", t, ErrUnknown)
	}
	return nil
}

// CheckMember fails if a member belongs to a kind, or to bookkeeping, that this release does not know.
func CheckMember(member []byte) error {
	if len(member) > 1 && member[0] == baselineTag {
		member = member[1:] // the run that it is about
	}
	if len(member) == 0 || member[0] < kindLimit.tag() {
		return nil
	}
	switch member[0] {
	case expiryTag, extentTag, blockTag, flipsTag, ranksTag, fieldExpiryTag:
		return nil
	}
	return fmt.Errorf("a key of the kind with tag %#x is %w", member[0], ErrUnknown)
}
