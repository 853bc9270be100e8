package command

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// is reports whether arg is the given word, in any case.
func is(arg []byte, word string) bool {
	return len(arg) == len(word) && bytes.EqualFold(arg, []byte(word))
}

// numberText keeps a huge argument from being copied only to be refused.
func numberText(arg []byte) []byte {
	if len(arg) > 32 {
		return nil
	}
	return arg
}

func unsigned(name string, arg []byte) (uint64, error) {
	n, err := strconv.ParseUint(string(numberText(arg)), 10, 64)
	if err != nil {
		return 0, badArgument(name + " must be a whole number from 0 to 18446744073709551615")
	}
	return n, nil
}

func signed(name string, arg []byte) (int64, error) {
	n, err := strconv.ParseInt(string(numberText(arg)), 10, 64)
	if err != nil {
		return 0, badArgument(name + " must be a whole number from -9223372036854775808 to 9223372036854775807")
	}
	return n, nil
}

// optionalNumber reads args[0], if it is there. What an int cannot hold is as good as endless.
func optionalNumber(name string, args [][]byte, absent int) (int, error) {
	if len(args) == 0 {
		return absent, nil
	}
	n, err := unsigned(name, args[0])
	return int(min(n, math.MaxInt)), err
}

func milliseconds(ms int64) time.Duration {
	return time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}
