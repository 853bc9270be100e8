package redis

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// maxLCSPairs bounds the product of the two lengths, where Redis does by default.
const maxLCSPairs = redisMaxString / 4

// lcsOptions is the options of LCS.
type lcsOptions struct {
	length, places, withLengths bool
	shortest                    int64 // of the matches that are listed
}

func parseLCSOptions(args [][]byte) (o lcsOptions, err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case engine.Is(args[0], "LEN"):
			o.length = true
		case engine.Is(args[0], "IDX"):
			o.places = true
		case engine.Is(args[0], "WITHMATCHLEN"):
			o.withLengths = true
		case engine.Is(args[0], "MINMATCHLEN") && len(args) > 1:
			args = args[1:]
			o.shortest, err = integer(args[0])
		default:
			err = engine.ErrSyntax
		}
	}
	if err == nil && o.length && o.places {
		err = engine.Failf("If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

// match is a run of bytes that two strings share, which begins at a in the first and at b in the second.
type match struct{ a, b, length int }

// lengthTable is the usual table of the lengths that the starts of two strings have in common, at one bit for each pair
// of places. In the row of a[i], bit j is clear if taking in b[j] makes the length grow.
type lengthTable struct {
	bits   []byte
	stride int // bytes in a row
}

// newLengthTable works out 64 bits at a time, by Hyyrö's method.
func newLengthTable(a, b []byte) lengthTable {
	const wordSize = 8
	t := lengthTable{stride: (len(b) + 7) / 8}
	t.bits = make([]byte, len(a)*t.stride+wordSize) // a row's last word may reach into the next row, which is written later
	row := slices.Repeat([]uint64{math.MaxUint64}, (len(b)+63)/64)
	var places [256][]uint64 // of each of a's letters in b
	for _, letter := range a {
		if places[letter] == nil {
			places[letter] = make([]uint64, len(row))
		}
	}
	for j, letter := range b {
		if places[letter] != nil {
			places[letter][j/64] |= 1 << (j % 64)
		}
	}
	for i, letter := range a {
		var sum, carry uint64
		for w, matches := range places[letter] {
			sum, carry = bits.Add64(row[w], row[w]&matches, carry)
			row[w] = sum | row[w]&^matches
			binary.LittleEndian.PutUint64(t.bits[i*t.stride+w*wordSize:], row[w])
		}
	}
	return t
}

func (t lengthTable) grows(i, j int) bool { return t.bits[i*t.stride+j/8]>>(j%8)&1 == 0 }

// commonRuns returns the runs of a longest common subsequence, the last first, and its length.
func commonRuns(a, b []byte) (runs []match, length int) {
	table := newLengthTable(a, b)
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		length += btoi(a[i] == b[j])
		switch last := len(runs) - 1; {
		case a[i] != b[j] && table.grows(i, j):
			i--
		case a[i] != b[j]:
			j--
		case last >= 0 && runs[last].a == i+1 && runs[last].b == j+1:
			runs[last] = match{i, j, runs[last].length + 1}
			i, j = i-1, j-1
		default:
			runs = append(runs, match{i, j, 1})
			i, j = i-1, j-1
		}
	}
	return runs, length
}

func (o lcsOptions) replyPlaces(c *engine.Context, runs []match, length int) {
	runs = slices.DeleteFunc(runs, func(run match) bool { return int64(run.length) < o.shortest })
	c.Out.Map(2)
	c.Out.BulkString("matches")
	c.Out.Array(len(runs))
	for _, run := range runs {
		c.Out.Array(2 + btoi(o.withLengths))
		for _, start := range [...]int{run.a, run.b} {
			c.Out.Array(2)
			c.Out.Int(int64(start))
			c.Out.Int(int64(start + run.length - 1))
		}
		if o.withLengths {
			c.Out.Int(int64(run.length))
		}
	}
	countField(c, "len", length)
}

func lcs(c *engine.Context, args [][]byte) error {
	var texts [2][]byte
	for i := range texts {
		o, err := c.Lookup(args[i], engine.AnyKind)
		if err != nil {
			return err
		} else if o.Kind != crdt.None && o.Kind != crdt.String {
			return engine.Failf("The specified keys must contain string values")
		}
		c.Session.Spend(o.TextLen() / crdt.BytesPerWork)
		texts[i] = bytes.Clone(o.Text())
	}
	options, err := parseLCSOptions(args[2:])
	if err != nil {
		return err
	}
	const pairsPerWork, lettersPerWork = 1024, 16
	pairs := (len(texts[0]) + 1) * (len(texts[1]) + 1)
	if pairs > maxLCSPairs {
		return engine.Failf("Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	c.Session.Spend(pairs/pairsPerWork + (len(texts[0])+len(texts[1]))/lettersPerWork)
	switch runs, length := commonRuns(texts[0], texts[1]); {
	case options.length:
		c.Out.Int(int64(length))
	case options.places:
		options.replyPlaces(c, runs, length)
	default:
		common := make([]byte, 0, length)
		for _, run := range slices.Backward(runs) {
			common = append(common, texts[0][run.a:run.a+run.length]...)
		}
		c.Out.Bulk(common)
	}
	return nil
}
