package redis

import (
	"bytes"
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

// commonRuns returns the runs of a longest common subsequence, the last first, and its length.
//
// It keeps one row of the usual table of lengths, and for the way back one bit for each pair of places:
// whether leaving out a's byte is better than leaving out b's.
func commonRuns(a, b []byte) (runs []match, length int) {
	if len(a) == 0 || len(b) == 0 {
		return nil, 0
	}
	row, skipsA := make([]uint16, len(b)), make([]uint64, len(a)*len(b)/64+1) // the bound keeps the shorter string within 16 bits
	for i, letter := range a {
		var left, diagonal uint16
		for j, above := range row {
			pair := uint(i*len(b) + j)
			skipsA[pair/64] |= uint64(btoi(above > left)) << (pair % 64)
			left = max(above, left, diagonal+uint16(btoi(letter == b[j])))
			row[j], diagonal = left, above
		}
	}
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch pair, last := i*len(b)+j, len(runs)-1; {
		case a[i] != b[j] && skipsA[pair/64]>>(pair%64)&1 == 1:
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
	return runs, int(row[len(b)-1])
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
	const pairsPerWork = 32
	pairs := (len(texts[0]) + 1) * (len(texts[1]) + 1)
	if pairs > maxLCSPairs {
		return engine.Failf("Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	c.Session.Spend(pairs / pairsPerWork)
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
