package crdt

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// INCRBYFLOAT computes as Redis does on x86-64, in C's 80-bit long double, and prints 17 decimals.
const (
	mantissaBits = 64
	maxExponent  = 16384
	minExponent  = -16445
	decimals     = 17
	maxFloatText = 5119
)

var floatSyntax = regexp.MustCompile(`^(?i)[+-]?(?:(inf|infinity)|(\d+\.?\d*|\.\d+)(?:e([+-]?\d+))?|0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p([+-]?\d+))?)$`)

// LongDouble is an argument of INCRBYFLOAT.
type LongDouble struct {
	exact *big.Rat // as it was written; nil for an infinity
}

// Infinite reports whether f is not a finite number.
func (f LongDouble) Infinite() bool { return f.exact == nil }

// ParseLongDouble accepts what Redis does: all that C's strtold reads in full and
// in range, but for NaN and leading space.
func ParseLongDouble(text []byte) (LongDouble, bool) {
	if len(text) > maxFloatText {
		return LongDouble{}, false
	}
	parts := floatSyntax.FindStringSubmatch(string(text))
	if parts == nil || parts[1] != "" {
		return LongDouble{}, parts != nil
	}
	if strings.Trim(parts[2]+parts[4], "0.") == "" {
		return LongDouble{new(big.Rat)}, true
	}
	// No run of digits that fits brings a larger exponent back into range, and it would be costly to apply.
	if exponent, _ := strconv.Atoi(parts[3] + parts[5]); exponent > 40_000 || exponent < -40_000 {
		return LongDouble{}, false
	}
	exact, ok := new(big.Rat).SetString(parts[0])
	if !ok {
		return LongDouble{}, false
	}
	f := LongDouble{exact}
	exponent := f.rounded().MantExp(nil)
	return f, minExponent < exponent && exponent <= maxExponent
}

func (f LongDouble) rounded() *big.Float { return new(big.Float).SetPrec(mantissaBits).SetRat(f.exact) }

// sumText adds and prints, or returns false if the sum is not finite.
func (f LongDouble) sumText(g LongDouble) ([]byte, bool) {
	if f.Infinite() || g.Infinite() {
		return nil, false
	}
	sum := f.rounded()
	sum.Add(sum, g.rounded())
	if sum.MantExp(nil) > maxExponent {
		return nil, false
	}
	return trimDecimals(sum.Text('f', decimals)), true
}

func trimDecimals(text string) []byte {
	text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	if text == "-0" {
		text = "0"
	}
	return []byte(text)
}
