package resp

import (
	"math"
	"strings"
	"testing"
)

func TestWriter(t *testing.T) {
	for _, c := range []struct {
		write        func(*Writer)
		resp2, resp3 string
	}{
		{func(w *Writer) { w.Int(-3) }, ":-3\r\n", ":-3\r\n"},
		{func(w *Writer) { w.Uint(math.MaxInt64) }, ":9223372036854775807\r\n", ":9223372036854775807\r\n"},
		{func(w *Writer) { w.Uint(math.MaxInt64 + 1) }, "$19\r\n9223372036854775808\r\n", "(9223372036854775808\r\n"},
		{func(w *Writer) { w.Bulk(nil) }, "$0\r\n\r\n", "$0\r\n\r\n"},
		{func(w *Writer) { w.Verbatim("hi") }, "$2\r\nhi\r\n", "=6\r\ntxt:hi\r\n"},
		{func(w *Writer) { w.Map(2) }, "*4\r\n", "%2\r\n"},
		{func(w *Writer) { w.Set(2) }, "*2\r\n", "~2\r\n"},
		{(*Writer).Null, "$-1\r\n", "_\r\n"},
		{func(w *Writer) { w.Error("ERR a\r\n+OK\x1b") }, "-ERR a  +OK \r\n", "-ERR a  +OK \r\n"},
	} {
		two, three := Writer{}, Writer{RESP3: true}
		c.write(&two)
		c.write(&three)
		if string(two.Bytes()) != c.resp2 || string(three.Bytes()) != c.resp3 {
			t.Errorf("got %q and %q, want %q and %q", two.Bytes(), three.Bytes(), c.resp2, c.resp3)
		}
	}
}

func TestErrorIsBounded(t *testing.T) {
	var w Writer
	w.Error(strings.Repeat("x", 1<<20))
	if want := 1 + maxErrorLine + len(crlf); w.Len() != want {
		t.Errorf("wrote %d bytes, want %d", w.Len(), want)
	}
}
