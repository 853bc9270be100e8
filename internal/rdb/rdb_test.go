package rdb

import (
	"bytes"
	"errors"
	"testing"

	"github.com/sluicedb/sluice/internal/codec"
)

func FuzzDumps(f *testing.F) {
	f.Add([]byte("text"))
	f.Add([]byte("\xc3\x05\x0a\x00a\xe0\x00\x00"))
	f.Add(bytes.Repeat([]byte("long"), 5000))
	f.Fuzz(func(t *testing.T, text []byte) {
		const limit = 1 << 20
		anything := codec.NewReader(text)
		if got := ReadString(&anything, limit); len(got) > limit {
			t.Fatalf("read %d bytes", len(got))
		}

		dump := Seal(AppendString(nil, text))
		body, err := Unseal(dump)
		r := codec.NewReader(body)
		if got := ReadString(&r, len(text)); errors.Join(err, r.End()) != nil || !bytes.Equal(got, text) {
			t.Fatalf("%q came back as %q: %v", text, got, errors.Join(err, r.End()))
		}
		dump[0] ^= 1
		if _, err := Unseal(dump); !errors.Is(err, ErrChecksum) {
			t.Fatalf("a damaged dump gave %v", err)
		}
	})
}
