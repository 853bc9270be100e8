package replication

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage"
)

// Each direction of a connection is a version byte, then messages:
//
//	length (4), kind, flags, epoch, id, index, vector, body
//
// A vector that covers the last one sent goes as the difference, so an idle
// heartbeat is a few bytes however many origins there have been.
const (
	wireVersion = 1
	maxMessage  = storage.MaxFrameSize + 16<<20

	flagSet    = 1
	flagDelta  = 2
	flagRefill = 4
)

func (k Kind) hasVector() bool { return k == Have || k == Fetch || k == Status }

// Encoder writes the messages of one direction of a connection.
type Encoder struct {
	w      *bufio.Writer
	vector crdt.Vector
	head   []byte
}

// NewEncoder returns an Encoder that writes to w on Flush.
func NewEncoder(w io.Writer) *Encoder {
	e := &Encoder{w: bufio.NewWriterSize(w, 32<<10)}
	_ = e.w.WriteByte(wireVersion) // a failure shows at Flush
	return e
}

// Encode writes m.
func (e *Encoder) Encode(m Message) error {
	var flags byte
	if m.Flag {
		flags = flagSet
	}
	if m.Refill {
		flags |= flagRefill
	}
	vector := m.Vector
	if m.Kind.hasVector() {
		if vector.Covers(e.vector) {
			vector, flags = vector.Beyond(e.vector), flags|flagDelta
		}
		e.vector = append(e.vector[:0], m.Vector...)
	}
	e.head = binary.AppendUvarint(append(e.head[:0], 0, 0, 0, 0, byte(m.Kind), flags), m.Epoch)
	e.head = vector.Append(binary.AppendUvarint(binary.AppendUvarint(e.head, m.ID), m.Index))
	binary.BigEndian.PutUint32(e.head, uint32(len(e.head)-4+len(m.Body)))
	_, _ = e.w.Write(e.head) // the writer keeps its error for the next call
	_, err := e.w.Write(m.Body)
	return err
}

// Flush sends what has been encoded.
func (e *Encoder) Flush() error { return e.w.Flush() }

// Decoder reads what an Encoder wrote.
type Decoder struct {
	r       *bufio.Reader
	started bool
	vector  crdt.Vector
	buffer  []byte
}

// NewDecoder returns a Decoder that reads from r.
func NewDecoder(r io.Reader) *Decoder { return &Decoder{r: bufio.NewReaderSize(r, 32<<10)} }

// Decode reads the next message.
func (d *Decoder) Decode() (Message, error) {
	if !d.started {
		if err := d.read(1); err != nil {
			return Message{}, err
		}
		d.started = true
		if d.buffer[0] != wireVersion {
			return Message{}, fmt.Errorf("the peer speaks replication format %d and this build speaks %d: %w", d.buffer[0], wireVersion, ErrUnknown)
		}
	}
	if err := d.read(4); err != nil {
		return Message{}, err
	}
	size := binary.BigEndian.Uint32(d.buffer)
	if size > maxMessage {
		return Message{}, fmt.Errorf("a replication message of %d bytes is past the limit: %w", size, codec.ErrMalformed)
	}
	if err := d.read(int(size)); err != nil {
		return Message{}, err
	}
	r := codec.NewReader(d.buffer)
	kind, flags := Kind(r.Byte()), r.Byte()
	if r.Err() == nil && (kind == 0 || kind >= kindLimit || flags&^(flagSet|flagDelta|flagRefill) != 0) {
		return Message{}, fmt.Errorf("the peer sent a replication message of kind %d with the flags %#x, which this build does not know: %w", kind, flags, ErrUnknown)
	}
	m := Message{
		Kind: kind, Flag: flags&flagSet != 0, Refill: flags&flagRefill != 0,
		Epoch: r.Uvarint(), ID: r.Uvarint(), Index: r.Uvarint(), Vector: crdt.ReadVector(&r), Body: r.Rest(),
	}
	if kind.hasVector() {
		if flags&flagDelta != 0 {
			m.Vector.Join(d.vector)
		}
		d.vector = append(d.vector[:0], m.Vector...)
	}
	return m, r.Err()
}

// read fills the buffer with n bytes. It grows with what arrives, not with n.
func (d *Decoder) read(n int) error {
	d.buffer = d.buffer[:0]
	if cap(d.buffer) > 2<<20 {
		d.buffer = nil
	}
	for len(d.buffer) < n {
		have := len(d.buffer)
		more := min(n-have, max(have, 64<<10))
		d.buffer = codec.Grow(d.buffer, more)[:have+more]
		if _, err := io.ReadFull(d.r, d.buffer[have:]); err != nil {
			return err
		}
	}
	return nil
}
