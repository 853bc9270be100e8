package rdb

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/internal/codec"
)

// DamageError says where, and how, some input breaks the format.
type DamageError struct {
	Offset int64
	What   string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("it is damaged near byte %d: %s", e.Offset, e.What)
}

// ErrCut reports input that ends too early.
var ErrCut = errors.New("it ends too early, so it has been cut short or is damaged")

// input reads the numbers and strings of the format, and sums their bytes. It takes no byte
// beyond them, since on a replication link commands follow. After a failure, every read returns zeros.
type input struct {
	from   *bufio.Reader // nil if window is all there is
	window []byte        // what from has buffered
	at     int           // in window
	before int64         // the bytes that came before window
	sum    uint64        // of those
	err    error
}

func (in *input) fail(err error) {
	if in.err == nil && err != nil {
		in.err, in.window = err, in.window[:in.at]
	}
}

func (in *input) damaged(format string, args ...any) {
	in.fail(&DamageError{in.before + int64(in.at), fmt.Sprintf(format, args...)})
}

// settle sums what has been read, and takes it from the buffer.
func (in *input) settle() {
	in.sum, in.before = addToSum(in.sum, in.window[:in.at]), in.before+int64(in.at)
	_, _ = in.from.Discard(in.at) // those bytes are buffered
	in.window, in.at = in.window[in.at:], 0
}

// some returns between one and n bytes, or none after a failure. They last until the next read.
func (in *input) some(n uint64) []byte {
	if in.at == len(in.window) {
		in.refill()
	}
	b := in.window[in.at:]
	b = b[:min(n, uint64(len(b)))]
	in.at += len(b)
	return b
}

func (in *input) refill() {
	if in.from == nil || in.err != nil {
		in.fail(ErrCut)
		return
	}
	in.settle()
	_, err := in.from.Peek(1)
	if errors.Is(err, io.EOF) {
		err = ErrCut
	}
	in.window, _ = in.from.Peek(in.from.Buffered())
	in.fail(err)
}

// take appends n bytes. dst grows only as they come, so a length that lies costs nothing.
func (in *input) take(dst []byte, n uint64) []byte {
	for n > 0 && in.err == nil {
		b := in.some(n)
		if len(b) > cap(dst)-len(dst) { // doubling leaves less garbage than append's small steps
			dst = slices.Grow(dst, int(min(n, uint64(len(dst)+len(b)))))
		}
		dst, n = append(dst, b...), n-uint64(len(b))
	}
	return dst
}

func (in *input) skip(n uint64) {
	for n > 0 && in.err == nil {
		n -= uint64(len(in.some(n)))
	}
}

func (in *input) byte() byte {
	if b := in.some(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (in *input) bigEndian(size int) (n uint64) {
	for range size {
		n = n<<8 | uint64(in.byte())
	}
	return n
}

// littleEndian reads a signed number of up to eight bytes.
func (in *input) littleEndian(size int) int64 {
	return int64(bits.ReverseBytes64(in.bigEndian(size))) >> (64 - 8*size)
}

func (in *input) length() uint64 { return in.lengthFrom(in.byte()) }

func (in *input) lengthFrom(first byte) uint64 {
	switch {
	case first < length14:
		return uint64(first)
	case first < length32:
		return uint64(first-length14)<<8 | uint64(in.byte())
	case first == length32:
		return in.bigEndian(4)
	case first == length64:
		return in.bigEndian(8)
	}
	in.damaged("no length begins with %#x", first)
	return 0
}

// times reads a count, and yields that often, or until a failure.
func (in *input) times(yield func() bool) {
	for n := in.length(); n > 0 && in.err == nil; n-- {
		if !yield() {
			return
		}
	}
}

// text reads a string into buffer. It passes over one that is longer than limit.
func (in *input) text(buffer []byte, limit int) (text []byte, fits bool) {
	first := in.byte()
	if first >= firstInt && first < compressed {
		text = strconv.AppendInt(buffer[:0], in.littleEndian(1<<(first-firstInt)), 10)
		return text, len(text) <= limit
	}
	var stored, size uint64
	if first == compressed {
		stored, size = in.length(), in.length()
	} else {
		size = in.lengthFrom(first)
		stored = size
	}
	switch {
	case size > uint64(limit):
		in.skip(stored)
		return buffer[:0], false
	case first == compressed:
		return in.expand(buffer[:0], stored, int(size)), true
	}
	return in.take(buffer[:0], size), true
}

// expand undoes LZF, whose parts are bytes as they are, or copies of earlier output.
func (in *input) expand(text []byte, stored uint64, size int) []byte {
	start := in.before + int64(in.at)
	read := func() uint64 { return uint64(in.before + int64(in.at) - start) }
	for read() < stored && len(text) <= size && in.err == nil {
		control := int(in.byte())
		n := control >> 5
		if n == 0 {
			text = in.take(text, uint64(control+1))
			continue
		}
		if n == 7 {
			n += int(in.byte())
		}
		from := len(text) - (control&0x1f)<<8 - int(in.byte()) - 1
		if from < 0 {
			in.damaged("a compressed string refers to bytes before its start")
			break
		}
		for n += 2; n > 0; { // the copy may overlap its own output
			step := min(n, len(text)-from)
			text, n = append(text, text[from:from+step]...), n-step
		}
	}
	if len(text) != size || read() != stored {
		in.damaged("a compressed string does not have the length that it claims")
	}
	return text
}

// signed is littleEndian for the inside of a string.
func signed(r *codec.Reader, size int) int64 {
	var word [8]byte
	copy(word[8-size:], r.Take(uint64(size)))
	return int64(binary.LittleEndian.Uint64(word[:])) >> (64 - 8*size)
}

func unsigned32(r *codec.Reader) uint64 { return uint64(uint32(signed(r, 4))) }
