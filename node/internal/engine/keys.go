package engine

import (
	"iter"

	"github.com/sluicedb/sluice/crdt"
)

// Keys says which of the words after a command's name are keys. It is zero if none is.
type Keys struct {
	first, last int // last is -1 if they go on to the end
	step        int
	counted     bool // the word before the first says how many there are
}

// The places that keys can have.
var (
	OneKey      = Keys{step: 1}                                    // the first word
	TwoKeys     = Keys{last: 1, step: 1}                           // the first two
	AllKeys     = Keys{last: -1, step: 1}                          // every word
	PairedKeys  = Keys{last: -1, step: 2}                          // every other word, each with its value
	CountedKeys = Keys{first: 1, last: -1, step: 1, counted: true} // as many as the first word says
)

// among yields the keys among a command's arguments.
func (k Keys) among(args [][]byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		last := k.last
		if k.counted {
			n, _ := crdt.ParseInt(args[0])
			last = int(min(max(n, 0), int64(len(args)-1)))
		} else if last < 0 {
			last = len(args) - 1
		}
		for i := k.first; k.step > 0 && i <= last; i += k.step {
			if !yield(args[i]) {
				return
			}
		}
	}
}

// countsKeys reports whether the first argument is a number of keys that the others can supply.
func countsKeys(args [][]byte) bool {
	n, _ := crdt.ParseInt(args[0])
	return n > 0 && n < int64(len(args))
}
