package raftfsm

import (
	"encoding/binary"
	"hash/crc32"
)

// Batch is the log entry of some decided commands. Unlike a Command it is not JSON, since it
// holds users' bytes and there can be thousands a second. After the usual header it is:
//
//	0, term, epoch, origin, sequence, length of the frame (8 bytes each), frame, receipts
type Batch struct {
	Term uint64
	Last Decided // only the epoch, if there is no frame
	// Frame holds what the commands wrote, if anything. A Batch without one only proves
	// that its decider was still the decider after it had read.
	Frame    []byte
	Receipts []byte // tell callers that their commands are in the frame
}

const batchHeadSize = headerSize + 1 + 5*8

// IsBatch tells a log entry that holds a Batch from one that holds a Command.
func IsBatch(entry []byte) bool { return len(entry) > headerSize && entry[headerSize] == 0 }

// Encode returns the log entry.
func (b *Batch) Encode() []byte {
	entry := make([]byte, headerSize+1, batchHeadSize+len(b.Frame)+len(b.Receipts))
	for _, number := range [...]uint64{b.Term, b.Last.Epoch, b.Last.Origin, b.Last.Seq, uint64(len(b.Frame))} {
		entry = binary.BigEndian.AppendUint64(entry, number)
	}
	entry = append(append(entry, b.Frame...), b.Receipts...)
	entry[0] = byte(Level2)
	binary.BigEndian.PutUint32(entry[1:], crc32.Checksum(entry[headerSize:], castagnoli))
	return entry
}

// DecodeBatch reverses Encode. The Batch aliases the entry.
func DecodeBatch(entry []byte) (*Batch, error) {
	body, err := checkedBody(entry)
	if err != nil {
		return nil, err
	}
	if len(entry) < batchHeadSize {
		return nil, ErrDamaged
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64(body[1+8*i:]) }
	rest, frameSize := entry[batchHeadSize:], number(4)
	if frameSize > uint64(len(rest)) {
		return nil, ErrDamaged
	}
	return &Batch{Term: number(0), Last: Decided{number(1), number(2), number(3)}, Frame: rest[:frameSize], Receipts: rest[frameSize:]}, nil
}
