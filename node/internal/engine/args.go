package engine

import (
	"bytes"
	"math"
	"slices"
	"strconv"
)

// MaxArgument is the longest that a command can have.
const MaxArgument = 64 << 20

// Is reports whether arg is the given word, in any case.
func Is(arg []byte, word string) bool {
	return len(arg) == len(word) && bytes.EqualFold(arg, []byte(word))
}

// NumberText keeps a huge argument from being copied only to be refused.
func NumberText(arg []byte) []byte {
	if len(arg) > 32 {
		return nil
	}
	return arg
}

// Unsigned reads the argument with this name, in a command of Jylis or of Sluice's own.
func Unsigned(name string, arg []byte) (uint64, error) {
	n, err := strconv.ParseUint(string(NumberText(arg)), 10, 64)
	if err != nil {
		return 0, BadArgument(name + " must be a whole number from 0 to 18446744073709551615")
	}
	return n, nil
}

// Signed is Unsigned for a number that may be negative.
func Signed(name string, arg []byte) (int64, error) {
	n, err := strconv.ParseInt(string(NumberText(arg)), 10, 64)
	if err != nil {
		return 0, BadArgument(name + " must be a whole number from -9223372036854775808 to 9223372036854775807")
	}
	return n, nil
}

// OptionalNumber reads args[0], if it is there. What an int cannot hold is as good as endless.
func OptionalNumber(name string, args [][]byte, absent int) (int, error) {
	if len(args) == 0 {
		return absent, nil
	}
	n, err := Unsigned(name, args[0])
	return int(min(n, math.MaxInt)), err
}

// CString is as much of arg as Redis sees where it reads it with C's functions.
func CString(arg []byte) []byte {
	text, _, _ := bytes.Cut(arg, []byte{0})
	return text
}

// IsPlainWord reports whether a word is printable ASCII with no space.
func IsPlainWord(word []byte) bool {
	return !slices.ContainsFunc(word, func(c byte) bool { return c < '!' || c > '~' })
}

// Excerpt shortens a client's argument for use in an error or a log line.
func Excerpt(arg []byte) string {
	const most = 128 // as in Redis
	return string(arg[:min(len(arg), most)])
}
