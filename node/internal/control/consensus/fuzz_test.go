package consensus

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/zeebo/xxh3"
)

// FuzzTailRecord gives each record a right length and checksum, so that it gets past those.
func FuzzTailRecord(f *testing.F) {
	coder := &tail{seed: 7}
	f.Add(coder.encode([]*raft.Log{{Index: 1, Term: 2, Data: []byte("data")}})[recordHeaderSize:])
	f.Fuzz(func(t *testing.T, body []byte) {
		record := append(binary.BigEndian.AppendUint32(make([]byte, checksumSize), uint32(len(body))), body...)
		binary.BigEndian.PutUint64(record, xxh3.HashSeed(record[checksumSize:], coder.seed))
		entries, _ := coder.decode(record)
		for _, entry := range entries {
			if again, _ := coder.decode(coder.encode([]*raft.Log{&entry})); len(again) != 1 || again[0].Index != entry.Index || !bytes.Equal(again[0].Data, entry.Data) {
				t.Fatalf("%+v comes back as %+v", entry, again)
			}
		}
	})
}
