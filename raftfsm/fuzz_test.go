package raftfsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"
)

// FuzzEntries gives each body a right checksum, so that it gets past that.
func FuzzEntries(f *testing.F) {
	f.Add((&Batch{Term: 3, Last: Decided{1, 2, 3}, Frame: []byte("frame"), Receipts: []byte("receipts")}).Encode()[headerSize:])
	state, err := Encode(State{Members: []Member{{ID: "a", Name: "a"}}, Tags: []Tag{{Kind: DR, Name: "t"}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(state[headerSize:])
	f.Fuzz(func(t *testing.T, body []byte) {
		entry := append(binary.BigEndian.AppendUint32([]byte{byte(Level2)}, crc32.Checksum(body, castagnoli)), body...)
		batch, batchErr := DecodeBatch(entry)
		if batchErr == nil && IsBatch(entry) && !bytes.Equal(batch.Encode(), entry) {
			t.Fatalf("%x decodes as %+v, which is another entry", entry, batch)
		}
		_, commandErr := Decode[Command](entry)
		_, stateErr := Decode[State](entry)
		for _, err := range []error{batchErr, commandErr, stateErr} {
			if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
				t.Fatalf("%v says neither that it is damaged nor that it is newer", err)
			}
		}
	})
}
