package badgerkv

import (
	"bytes"
	"testing"

	"github.com/sluicedb/sluice/internal/kv"
)

// However a table is overwritten or cut, it is refused or gives exactly its rows. The patch also stands in for a journal.
func FuzzDamagedTable(f *testing.F) {
	var keys, values [][]byte
	writer := newEncoder()
	defer writer.release()
	for i := range 100 {
		keys, values = append(keys, appendVersioned(nil, []byte{'k', byte(i)}, 1)), append(values, bytes.Repeat([]byte{byte(i)}, 1+i))
		writer.add(keys[i], valueOf(kv.Op{Value: values[i]}))
	}
	writer.end()
	sound := bytes.Clone(writer.ready())
	f.Add(uint16(0), []byte{}, uint16(0))
	f.Add(uint16(100), []byte{0xff}, uint16(0))
	f.Add(uint16(len(sound)-40), []byte{1, 2, 3}, uint16(1))
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte, cut uint16) {
		if _, _, size := readJournalEntry(patch); size > len(patch) {
			t.Fatalf("an entry of %d bytes in %x", size, patch)
		}
		data := bytes.Clone(sound)
		copy(data[int(offset)%len(data):], patch)
		file, err := parseTable("table", 1, data[:len(data)-int(cut)%len(data)])
		if err != nil || file.verify() != nil {
			return
		}
		for i, key := range keys {
			if found, err := file.find(key); err != nil || !bytes.Equal(found.Value, values[i]) {
				t.Fatalf("row %d of a table that passed its check is %x: %v", i, found.Value, err)
			}
		}
	})
}
