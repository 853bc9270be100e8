package crdt

import (
	"bytes"
	"math"
	"strconv"
	"testing"
)

func FuzzNumbers(f *testing.F) {
	for _, text := range []string{"0", "-0", "007", "9223372036854775807", "-9223372036854775808", "1.5e3", "0x1p-2", "inf", "1e5000"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		want, err := strconv.ParseInt(string(text), 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == string(text)
		if got, ok := ParseInt(text); ok != canonical || ok && got != want {
			t.Fatalf("%q is the integer %d, %t", text, got, ok)
		}
		parseNumber(text)
		long, ok := ParseLongDouble(text)
		if short, err := strconv.ParseFloat(string(text), 64); ok && err == nil && !long.Infinite() {
			if got, _ := long.exact.Float64(); math.Abs(got-short) > math.Abs(short)*1e-15+1e-300 {
				t.Fatalf("%q is %v, not %v", text, got, short)
			}
		}
	})
}

// A row's checksum keeps damage away from these decoders, but a later release could write anything.
func FuzzPages(f *testing.F) {
	f.Add([]byte{0, 1, 4, 1, 'm', 1, 0})
	f.Add([]byte{innerPage, 1, 0, 0, 0, 0, 0, 0, 0, 9, 2, 1, 'm', 5, 6})
	f.Add(new(Key).Expand().AppendRoot(nil))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if page, err := DecodePage(1, encoded); err == nil {
			if again, err := DecodePage(1, page.Append(nil)); err != nil || !bytes.Equal(again.Append(nil), page.Append(nil)) {
				t.Fatalf("the page %x does not come back: %v", encoded, err)
			}
		}
		if k, err := DecodeRoot(encoded, nil); err == nil {
			if again, err := DecodeRoot(k.AppendRoot(nil), nil); err != nil || !bytes.Equal(again.AppendRoot(nil), k.AppendRoot(nil)) {
				t.Fatalf("the root %x does not come back: %v", encoded, err)
			}
		}
	})
}
