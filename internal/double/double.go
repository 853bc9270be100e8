// Package double spells floating-point numbers as Redis does.
package double

import (
	"bytes"
	"math"
	"strconv"
)

// Append writes the fewest digits that read back as f. It uses an exponent only where that saves many zeros.
func Append(dst []byte, f float64) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case f != 0 && f == math.Trunc(f) && math.Abs(f) <= 1<<62:
		return strconv.AppendInt(dst, int64(f), 10)
	case math.Abs(f) >= 1e-3 && math.Abs(f) < 1e4: // the usual fractions need no second look
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	var room [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	_, decimals, _ := bytes.Cut(mantissa, []byte("."))
	if zeros := exponent - len(decimals); zeros > -7 && zeros <= 7 { // if it is negative, it counts the places after the point
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	return strconv.AppendInt(append(append(dst, mantissa...), 'e', power[0]), int64(max(exponent, -exponent)), 10)
}
