package crdt

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/sluicedb/sluice/internal/codec"
)

var zSetSpec = kindSpec{name: "zset", merged: mergedScore, validText: isScore}

func mergedScore(_ *Object, s slot, v value) value {
	v.text = appendScore(nil, s.score())
	return v
}

func isScore(text []byte) bool { return len(text) == 8 && !math.IsNaN(readScore(text)) }

// Scored is a member of a sorted set.
type Scored struct {
	Name  []byte
	Score float64
}

// Compare orders members by score, then name.
func (s Scored) Compare(o Scored) int {
	if s.Score != o.Score {
		return cmp.Compare(s.Score, o.Score)
	}
	return bytes.Compare(s.Name, o.Name)
}

func appendScore(dst []byte, score float64) []byte {
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(score))
}

func readScore(text []byte) float64 {
	r := codec.NewReader(text)
	return math.Float64frombits(r.Uint64())
}

func (s slot) score() float64 {
	base := readScore(s.latest().text)
	if s.runs.count == 0 || math.IsInf(base, 0) {
		return base
	}
	return floatNumber(base).plus(s.runs.sum).float()
}

// Score returns the score of a sorted set's member.
func (o *Object) Score(name []byte) (float64, bool) {
	s := o.find(ZSet, name)
	return s.score(), s.present()
}

// SetScore adds a member or replaces its score, which is not NaN.
func (o *Object) SetScore(c *Change, name []byte, score float64) {
	s := o.find(ZSet, name)
	o.begin(c)
	var text [8]byte
	c.quiet = s.present() && s.score() == score
	if c.quiet { // Redis keeps the sign of a zero
		score = s.score()
	}
	o.write(c, s, value{text: appendScore(text[:0], score)}, false)
}

// RaiseScore is SetScore for the result of an increment, so that concurrent ones add up.
func (o *Object) RaiseScore(c *Change, name []byte, score float64) {
	s := o.find(ZSet, name)
	old := s.score()
	if math.IsInf(old, 0) || math.IsInf(score, 0) || score == 0 && (math.Signbit(score) || math.Signbit(old) && old == 0) {
		o.SetScore(c, name, score) // no difference leads there
		return
	}
	o.count(c, s, floatNumber(score).minus(floatNumber(readScore(s.latest().text)).plus(s.runs.sum)))
	c.quiet = s.present() && old == score
}

// A tree of ranks has scoreOrder as its numbers. A cell is the name with its length,
// and one more byte for the one score that the number cannot tell: -0.
const signBit = 1 << 63

func scoreOrder(score float64) uint64 {
	if score < 0 {
		return ^math.Float64bits(score)
	}
	return math.Float64bits(score) | signBit
}

func orderedScore(number uint64) float64 {
	if number&signBit == 0 {
		return math.Float64frombits(^number)
	}
	return math.Float64frombits(number &^ signBit)
}

// appendRankCell encodes the cell of a member in a tree of ranks.
func appendRankCell(dst, name []byte, score float64) cell {
	negativeZero := byte(count(math.Float64bits(score) == signBit))
	return append(codec.AppendBytes(dst, name), negativeZero)
}

func rankedAs(number uint64, c cell) Scored {
	if number == signBit && c[len(c)-1] == 1 {
		return Scored{c.member(), math.Copysign(0, -1)}
	}
	return Scored{c.member(), orderedScore(number)}
}

// Ranking is a sorted set in order. It lasts as its Object does.
type Ranking struct {
	tree   *tree
	sorted []Scored // if there is no tree
}

// Ranking sorts a small set, and takes constant time for a large one.
func (o *Object) Ranking() (r Ranking) {
	switch {
	case o.Kind != ZSet:
	case o.key.tree != nil:
		r.tree = o.key.index.ranks
	default:
		r.sorted = make([]Scored, 0, o.key.Cells())
		for e := range o.Unordered() {
			r.sorted = append(r.sorted, Scored{e.Name, e.Score})
		}
		slices.SortFunc(r.sorted, Scored.Compare)
	}
	return r
}

// Len returns the number of members.
func (r Ranking) Len() int {
	if r.tree != nil {
		return r.tree.size()
	}
	return len(r.sorted)
}

// Search returns the first rank at which reached is true, or Len. It must be true from there on.
func (r Ranking) Search(reached func(Scored) bool) int {
	if r.tree != nil {
		return r.tree.rank(func(number uint64, c cell) bool { return reached(Scored{c.member(), orderedScore(number)}) })
	}
	return sort.Search(len(r.sorted), func(rank int) bool { return reached(r.sorted[rank]) })
}

// Range yields the ranks in [from, to), which lie within the set. If reverse is set, the last comes first.
func (r Ranking) Range(from, to int, reverse bool) iter.Seq[Scored] {
	return func(yield func(Scored) bool) {
		left := to - from
		visit := func(number uint64, c cell) bool { left--; return yield(rankedAs(number, c)) && left > 0 }
		switch {
		case left <= 0:
		case r.tree != nil && reverse:
			r.tree.walk(to-1, -1, visit)
		case r.tree != nil:
			r.tree.walk(from, 1, visit)
		case reverse:
			slices.Backward(r.sorted[from:to])(func(_ int, s Scored) bool { return yield(s) })
		default:
			slices.Values(r.sorted[from:to])(yield)
		}
	}
}
