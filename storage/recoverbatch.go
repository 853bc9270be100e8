package storage

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// This file is the part of a recovery that needs no DB, and so can run ahead of the rest: reading, checking and decoding.

// copies holds bytes that have to outlast the next call of their reader.
type copies []byte

func (c *copies) keep(b []byte) []byte {
	start := len(*c)
	*c = append(*c, b...)
	return (*c)[start:len(*c):len(*c)]
}

// keyBatch is some stored keys.
type keyBatch struct {
	keys   []rows.Record
	copies copies
}

func (b *keyBatch) fill(r *rows.Reader) (filled, error) {
	b.keys, b.copies = b.keys[:0], b.copies[:0]
	for len(b.copies) < readAheadBytes {
		record, ok, err := r.Next()
		if !ok {
			return batchLast, err
		}
		if record.Large != nil { // it reads its pages through r
			b.keys = append(b.keys, record)
			return batchLent, nil
		}
		record.ID.Name, record.Packed = b.copies.keep(record.ID.Name), b.copies.keep(record.Packed)
		b.keys = append(b.keys, record)
	}
	return batchCopied, nil
}

// logBatch is some records of the log.
type logBatch struct {
	records []loggedRecord
	copies  copies
}

// loggedRecord is a record, with its frame if it holds one.
type loggedRecord struct {
	wal.Record
	position  uint64
	frame     crdt.Frame
	malformed error // why there is no frame
}

func (b *logBatch) fill(r *wal.Reader) (filled, error) {
	clear(b.records)
	b.records, b.copies = b.records[:0], b.copies[:0]
	for size := 0; size < readAheadBytes; {
		position := r.Position()
		record, ok, err := r.Next()
		if !ok {
			return batchLast, err
		}
		lent := len(record.Body) > 8*readAheadBytes // a copy could take as much memory again as the longest write
		if !lent {
			record.Body = b.copies.keep(record.Body)
		}
		logged := loggedRecord{Record: record, position: position}
		if record.Kind == frameRecord {
			logged.frame, logged.malformed = crdt.DecodeFrame(record.Body)
		}
		b.records, size = append(b.records, logged), size+wal.HeaderSize+len(record.Body)
		if lent {
			return batchLent, nil
		}
	}
	return batchCopied, nil
}
