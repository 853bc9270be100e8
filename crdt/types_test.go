package crdt

import (
	"errors"
	"testing"
)

func TestEveryTypeAndKindIsDescribed(t *testing.T) {
	for _, each := range Types() {
		if spec := typeSpecs[each]; spec.name == "" || spec.items == nil || spec.valid == nil {
			t.Errorf("type %d lacks a name, items or a check", each)
		}
	}
	for kind := String; kind < kindLimit; kind++ {
		if kind.String() == "" || kindOf(appendSlot(nil, kind, []byte("name"))) != kind {
			t.Errorf("kind %d has no name, or is not known by its members", kind)
		}
	}
	if typeLimit > 16 || kindLimit.tag() > bookkeeping {
		t.Error("a Space has four bits for the type, and a kind's tag must lie below the bookkeeping")
	}
}

func TestAFrameFromALaterReleaseIsRefused(t *testing.T) {
	for name, row := range map[string]struct {
		keyType Type
		flags   byte
		member  []byte
		want    error
	}{
		"all known":             {Redis, adds, stringMember, nil},
		"a type":                {typeLimit, adds, nil, ErrUnknown},
		"a kind":                {Redis, adds, []byte{kindLimit.tag()}, ErrUnknown},
		"a baseline of a kind":  {Redis, adds, []byte{baselineTag, kindLimit.tag()}, ErrUnknown},
		"a form of bookkeeping": {Redis, adds, []byte{baselineTag + 1}, ErrUnknown},
		"a mutation":            {Redis, adds | anywhere<<1, stringMember, ErrUnknown},
	} {
		var c Change
		c.Reset(Dot{1, 1})
		c.mutate(row.flags, row.member, []byte("payload"))
		edit := c.Edit(KeyID{NewSpace(3, row.keyType), []byte("k")})
		frame := Frame{First: Dot{1, 1}, Count: 1, Body: edit.Append(nil)}
		if _, err := DecodeFrame(frame.Append(nil)); !errors.Is(err, row.want) {
			t.Errorf("%s: got %v, want %v", name, err, row.want)
		}
	}
}
