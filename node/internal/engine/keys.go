package engine

import (
	"iter"

	"github.com/sluicedb/sluice/crdt"
)

// Keys says which of the words after a command's name are keys. It is zero if none is.
type Keys struct {
	first, last int // a negative last counts from the end, so -1 is the last word
	step        int
	counted     bool // the word before the first says how many there are
	streams     bool // they are the first half of the words after STREAMS, which comes at first or later
	leading     bool // the first word is one more key, before those that are counted
	optionsAt   int  // if it is not zero, the word after a STORE among the options from there on is one more key
}

// The places that keys can have.
var (
	OneKey            = Keys{step: 1}                                                   // the first word
	TwoKeys           = Keys{last: 1, step: 1}                                          // the first two
	AllKeys           = Keys{last: -1, step: 1}                                         // every word
	AllButFirst       = Keys{first: 1, last: -1, step: 1}                               // every word after an operation
	AllButLast        = Keys{last: -2, step: 1}                                         // every word before a timeout
	PairedKeys        = Keys{last: -1, step: 2}                                         // every other word, each with its value
	CountedKeys       = Keys{first: 1, last: -1, step: 1, counted: true}                // as many as the first word says
	LaterCountedKeys  = Keys{first: 2, last: -1, step: 1, counted: true}                // as many as the second word says
	StreamKeys        = Keys{last: -1, step: 1, streams: true}                          // as in XREAD
	StoredCountedKeys = Keys{first: 2, last: -1, step: 1, counted: true, leading: true} // as in ZUNIONSTORE
	SortKeys          = Keys{step: 1, optionsAt: 1}                                     // as in SORT
	RadiusKeys        = Keys{step: 1, optionsAt: 4}                                     // as in GEORADIUS
)

// movable reports whether the places depend on the arguments.
func (k Keys) movable() bool { return k.counted || k.streams || k.optionsAt > 0 }

// span returns the places of the first and the last key among some arguments, and whether those are in order.
func (k Keys) span(args [][]byte) (first, last int, valid bool) {
	switch {
	case k.counted:
		n, ok := crdt.ParseInt(args[k.first-1])
		room := int64(len(args) - k.first)
		return k.first, k.first - 1 + int(min(max(n, 0), room)), ok && 0 <= n && n <= room
	case k.streams:
		first = streamsAt(args) + 1
		return first, first - 1 + (len(args)-first)/2, first < len(args)
	case k.last < 0:
		return k.first, len(args) + k.last, true
	}
	return k.first, k.last, true
}

// streamsAt finds the word STREAMS. It passes over the names after GROUP, which may be that word too.
func streamsAt(args [][]byte) (i int) {
	for ; i < len(args) && !Is(args[i], "STREAMS"); i++ {
		if Is(args[i], "GROUP") {
			i += 2
		}
	}
	return i
}

// storeAt returns the place of the key that the last STORE or STOREDIST names, or zero. It passes over SORT's patterns.
func (k Keys) storeAt(args [][]byte) (place int) {
	for i := k.optionsAt; k.optionsAt > 0 && i < len(args)-1; i++ {
		if Is(args[i], "STORE") || Is(args[i], "STOREDIST") {
			i++
			place = i
		} else if Is(args[i], "BY") || Is(args[i], "GET") {
			i++
		}
	}
	return place
}

// among yields the keys among a command's arguments.
func (k Keys) among(args [][]byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if k.leading && !yield(args[0]) {
			return
		}
		first, last, _ := k.span(args)
		for i := first; k.step > 0 && i <= last; i += k.step {
			if !yield(args[i]) {
				return
			}
		}
		if place := k.storeAt(args); place > 0 {
			yield(args[place])
		}
	}
}
