package crdt

import (
	"bytes"
	"math"
	"math/big"
	"strconv"

	"github.com/sluicedb/sluice/internal/codec"
)

// number is an exact sum. A floating-point step is stored as the exact difference
// that it made on its node. So one node answers as Redis does, rounding at each
// step, and concurrent steps give the same sum in any order.
type number struct {
	whole int128
	rest  *big.Rat // nil for zero; never changed
}

func ratNumber(r *big.Rat) number {
	if r.IsInt() && r.Num().IsInt64() {
		return number{whole: fromInt64(r.Num().Int64())}
	}
	return number{rest: r}
}

// floatNumber takes a finite number.
func floatNumber(f float64) number {
	if f == math.Trunc(f) && math.Abs(f) < 1<<62 {
		return number{whole: fromInt64(int64(f))}
	}
	return number{rest: new(big.Rat).SetFloat64(f)}
}

// parseNumber reads a text that INCR or INCRBYFLOAT would count up.
func parseNumber(text []byte) (number, bool) {
	if n, ok := ParseInt(text); ok {
		return number{whole: fromInt64(n)}, true
	}
	if f, ok := ParseLongDouble(text); ok && f.exact != nil {
		return ratNumber(f.exact), true
	}
	return number{}, false
}

func (a number) plus(b number) number {
	a.whole = a.whole.plus(b.whole)
	if a.rest == nil {
		a.rest = b.rest
	} else if b.rest != nil {
		sum := ratNumber(new(big.Rat).Add(a.rest, b.rest))
		a.whole, a.rest = a.whole.plus(sum.whole), sum.rest
	}
	return a
}

func (a number) minus(b number) number {
	b.whole = (int128{}).minus(b.whole)
	if b.rest != nil {
		b.rest = new(big.Rat).Neg(b.rest)
	}
	return a.plus(b)
}

func (a number) int64() (int64, bool) { return int64(a.whole.lo), a.rest == nil && a.whole.fitsInt64() }

func (a number) rat() *big.Rat {
	whole := new(big.Int).Lsh(big.NewInt(a.whole.hi), 64)
	r := new(big.Rat).SetInt(whole.Add(whole, new(big.Int).SetUint64(a.whole.lo)))
	if a.rest != nil {
		r.Add(r, a.rest)
	}
	return r
}

func (a number) float() float64 {
	if n, ok := a.int64(); ok {
		return float64(n)
	}
	f, _ := a.rat().Float64()
	return f
}

func (a number) text() []byte {
	if n, ok := a.int64(); ok {
		return strconv.AppendInt(nil, n, 10)
	}
	return trimDecimals(a.rat().FloatString(decimals))
}

// append writes the whole part, then the rest's numerator and its sign and denominator, or an empty numerator.
func (a number) append(dst []byte) []byte {
	dst = a.whole.append(dst)
	if a.rest == nil {
		return append(dst, 0)
	}
	dst = append(codec.AppendBytes(dst, a.rest.Num().Bytes()), byte(1+a.rest.Sign()))
	return codec.AppendBytes(dst, a.rest.Denom().Bytes())
}

func readNumber(r *codec.Reader) number {
	a := number{whole: readInt128(r)}
	magnitude := r.Bytes()
	if len(magnitude) == 0 {
		return a
	}
	numerator := new(big.Int).SetBytes(magnitude)
	if r.Byte() == 0 {
		numerator.Neg(numerator)
	}
	if denominator := new(big.Int).SetBytes(r.Bytes()); denominator.Sign() > 0 {
		a.rest = new(big.Rat).SetFrac(numerator, denominator)
	}
	return a
}

// ParseInt is as strict as Redis: no plus sign, no space and no leading zero.
func ParseInt(text []byte) (int64, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n uint64
	for _, c := range digits {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = 10*n + uint64(c-'0')
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n <= math.MaxInt64
}
