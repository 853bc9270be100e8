package resp

import (
	"math"
	"strconv"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/double"
)

const (
	crlf = "\r\n"

	maxErrorLine = 4 << 10
)

// Writer collects replies. The zero value writes RESP2, in which each RESP3
// type falls back as it does in Redis.
type Writer struct {
	RESP3 bool
	buf   []byte
}

// Bytes returns the replies since the last Reset.
func (w *Writer) Bytes() []byte { return w.buf }

// Len returns the size of the replies since the last Reset.
func (w *Writer) Len() int { return len(w.buf) }

// Truncate takes back all but the first n bytes.
func (w *Writer) Truncate(n int) { w.buf = w.buf[:n] }

// Reset empties the writer, and lets go of a buffer that a large reply grew.
func (w *Writer) Reset() {
	w.buf = w.buf[:0]
	if cap(w.buf) > 2*keptBuffer {
		w.buf = nil
	}
}

// Discard drops the first n bytes, which have been sent.
func (w *Writer) Discard(n int) {
	if n == len(w.buf) {
		w.Reset()
	} else {
		w.buf = w.buf[n:]
	}
}

// Raw appends bytes that are already encoded.
func (w *Writer) Raw(encoded []byte) { w.buf = append(w.buf, encoded...) }

// OK writes the status OK.
func (w *Writer) OK() { w.buf = append(w.buf, "+OK\r\n"...) }

// Status writes a simple string, which holds no line end.
func (w *Writer) Status(s string) { w.buf = append(append(append(w.buf, '+'), s...), crlf...) }

// Error writes an error whose first word is its code. Whatever line holds, the
// reply is one line of bounded length.
func (w *Writer) Error(line string) {
	w.buf = append(w.buf, '-')
	for i := range min(len(line), maxErrorLine) {
		c := line[i]
		if c < ' ' || c == 0x7f {
			c = ' '
		}
		w.buf = append(w.buf, c)
	}
	w.buf = append(w.buf, crlf...)
}

// NestsPairs reports whether a member and its value go in a list of their own.
func (w *Writer) NestsPairs() bool { return w.RESP3 }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.header(':', n) }

// Uint writes an integer, or a big number if it exceeds what RESP integers hold.
func (w *Writer) Uint(n uint64) {
	if n <= math.MaxInt64 {
		w.Int(int64(n))
		return
	}
	w.BigNumber(strconv.FormatUint(n, 10))
}

// BigNumber writes digits, which hold no line end.
func (w *Writer) BigNumber(digits string) {
	if !w.RESP3 {
		w.BulkString(digits)
		return
	}
	w.buf = append(append(append(w.buf, '('), digits...), crlf...)
}

// Bulk writes a binary-safe string.
func (w *Writer) Bulk(b []byte) {
	const around = 64 // the header, and a number that may follow
	w.buf = codec.Grow(w.buf, len(b)+around)
	w.header('$', int64(len(b)))
	w.buf = append(codec.AppendLong(w.buf, b), crlf...)
}

// BulkString is Bulk for a string.
func (w *Writer) BulkString(s string) {
	w.header('$', int64(len(s)))
	w.buf = append(append(w.buf, s...), crlf...)
}

// Verbatim writes text that redis-cli prints without quoting.
func (w *Writer) Verbatim(text string) { w.Formatted("txt", text) }

// Formatted is Verbatim in a format of three letters.
func (w *Writer) Formatted(format, text string) {
	if !w.RESP3 {
		w.BulkString(text)
		return
	}
	w.header('=', int64(len(format)+1+len(text)))
	w.buf = append(append(append(append(w.buf, format...), ':'), text...), crlf...)
}

// Null writes the absence of a value.
func (w *Writer) Null() {
	if w.RESP3 {
		w.buf = append(w.buf, "_\r\n"...)
	} else {
		w.buf = append(w.buf, "$-1\r\n"...)
	}
}

// NullArray writes the absence of a list.
func (w *Writer) NullArray() {
	if w.RESP3 {
		w.Null()
	} else {
		w.Array(-1)
	}
}

// Double writes a number, with the fewest digits that read back as it.
func (w *Writer) Double(f float64) {
	if w.RESP3 {
		w.buf = append(double.Append(append(w.buf, ','), f), crlf...)
	} else {
		w.DoubleAsBulk(f)
	}
}

// DoubleAsBulk writes it as a string in RESP3 too.
func (w *Writer) DoubleAsBulk(f float64) {
	var text [32]byte
	w.Bulk(double.Append(text[:0], f))
}

// Array opens a list of n replies.
func (w *Writer) Array(n int) { w.header('*', int64(n)) }

// Push opens a list of n values that is no reply to the last command.
func (w *Writer) Push(n int) {
	if w.RESP3 {
		w.header('>', int64(n))
	} else {
		w.Array(n)
	}
}

// Bool writes a truth, or in RESP2 a 1 or a 0.
func (w *Writer) Bool(b bool) {
	switch {
	case w.RESP3 && b:
		w.buf = append(w.buf, "#t\r\n"...)
	case w.RESP3:
		w.buf = append(w.buf, "#f\r\n"...)
	case b:
		w.Int(1)
	default:
		w.Int(0)
	}
}

// Set opens an unordered list of n replies.
func (w *Writer) Set(n int) {
	if w.RESP3 {
		w.header('~', int64(n))
	} else {
		w.Array(n)
	}
}

// Map opens n pairs of replies.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.header('%', int64(n))
	} else {
		w.Array(2 * n)
	}
}

func (w *Writer) header(kind byte, n int64) {
	w.buf = append(strconv.AppendInt(append(w.buf, kind), n, 10), crlf...)
}
