package wal

import (
	"encoding/binary"

	"github.com/sluicedb/sluice/internal/codec"
)

// Long describes a record that would hold up all other writers if it were written at once. Most of its
// body is written beforehand, as records of the kind Part with others in between, and counts for
// nothing until the record that ends it. The writer sees to it that no other Long's parts come
// between, and that the log does not roll, so that the parts are never trimmed without their end.
type Long struct {
	From uint64 // the parts lie after this position
	Size int    // of them all
}

// AddLong appends the end of a long record, whose body is head and then the parts.
func (b *Batch) AddLong(kind Kind, head []byte, parts Long) {
	b.Add(joined, func(dst []byte) []byte {
		dst = binary.AppendUvarint(binary.AppendUvarint(append(dst, byte(kind)), parts.From), uint64(parts.Size))
		return append(dst, head...)
	})
}

// join returns the long record of which end is the end.
func (l *Log) join(end Record) (Record, error) {
	body := codec.NewReader(end.Body)
	whole := Record{Kind: Kind(body.Byte()), Start: body.Uvarint()}
	size, head, r := body.Uvarint(), body.Rest(), l.Reader(whole.Start)
	whole.Body = append(make([]byte, 0, uint64(len(head))+min(size, end.Start)), head...)
	for r.pos < end.Start {
		record, _, err := r.nextAsWritten()
		if err != nil {
			return Record{}, err
		}
		if record.Kind == Part {
			whole.Body = append(whole.Body, record.Body...)
		}
	}
	if uint64(len(whole.Body)-len(head)) != size {
		return Record{}, r.damage("a long record lacks some of its parts")
	}
	return whole, nil
}
