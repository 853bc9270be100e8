package redis

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// Redis's commands read numbers as Redis does, and refuse them in its words.
var (
	errNotFloat    = engine.Failf("%v", crdt.ErrNotFloat)
	errNotPositive = engine.Failf("value is out of range, must be positive")
)

// cSpace is what C's functions pass over before a number.
const cSpace = " \t\n\v\f\r"

func isInteger(text []byte) bool {
	_, ok := crdt.ParseInt(text)
	return ok
}

func integer(arg []byte) (int64, error) {
	n, ok := crdt.ParseInt(arg)
	if !ok {
		return 0, engine.ErrNotInteger
	}
	return n, nil
}

func integerWithin(arg []byte, least, most int64) (int64, error) {
	n, err := integer(arg)
	if err == nil && (n < least || n > most) {
		err = engine.Failf("value is out of range, value must between %d and %d", least, most)
	}
	return n, err
}

// integerFrom fails with complaint for anything but an integer of at least least.
func integerFrom(arg []byte, least int64, complaint error) (int, error) {
	n, ok := crdt.ParseInt(arg)
	if !ok || n < least {
		return 0, complaint
	}
	return int(n), nil
}

func databaseIndex(arg []byte) (int, error) {
	index, err := integerWithin(arg, math.MinInt32, math.MaxInt32)
	if err == nil && (index < 0 || index >= crdt.Databases) {
		err = engine.Failf("DB index is out of range")
	}
	return int(index), err
}

// strtod reads all of text as C does, but for NaN. inRange is false if it overflows or underflows to zero.
func strtod(text []byte) (f float64, inRange, ok bool) {
	digits := text
	for len(digits) > 1 && digits[0] == '0' && digits[1] != '-' { // ParseInt takes no leading zeros
		digits = digits[1:]
	}
	if n, whole := crdt.ParseInt(digits); whole {
		return float64(n), true, true
	}
	if !slices.ContainsFunc(text, func(c byte) bool { return c > '9' }) && len(text) <= 32 { // plain decimals, which can be neither too large nor too small
		f, err := strconv.ParseFloat(string(text), 64)
		return f, err == nil, err == nil
	}
	s := strings.ToLower(string(text))
	mantissa, _, _ := strings.Cut(strings.TrimLeft(s, "+-"), "e")
	if hex, isHex := strings.CutPrefix(strings.TrimLeft(s, "+-"), "0x"); isHex {
		var hasExponent bool
		mantissa, _, hasExponent = strings.Cut(hex, "p")
		if !hasExponent {
			s += "p0"
		}
	}
	f, err := strconv.ParseFloat(s, 64)
	if errors.Is(err, strconv.ErrSyntax) || math.IsNaN(f) || strings.Contains(s, "_") {
		return 0, false, false
	}
	return f, err == nil && (f != 0 || strings.Trim(mantissa, "0.") == ""), true
}

func double(arg []byte) (float64, error) {
	f, inRange, ok := strtod(arg)
	if !ok || !inRange {
		return 0, errNotFloat
	}
	return f, nil
}

// scanCursor takes what C's strtoul does, but for a plain negative number.
func scanCursor(arg []byte) (uint64, error) {
	arg = engine.CString(arg)
	digits, negative := bytes.CutPrefix(bytes.TrimLeft(arg, cSpace), []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(digits, []byte("+"))
	}
	cursor, err := strconv.ParseUint(string(engine.NumberText(digits)), 10, 64)
	if err != nil || negative && isInteger(arg) {
		return 0, engine.Failf("invalid cursor")
	}
	return either(negative, -cursor, cursor), nil
}
