package command

import (
	"iter"

	"github.com/sluicedb/sluice/crdt"
)

// keyRange says which of the words after a command's name are keys.
type keyRange struct {
	first, last int  // last is -1 if they go on to the end
	step        int  // zero if there is no key
	counted     bool // the word before the first says how many there are
}

func keyRangeOf(args []argument) (r keyRange) {
	if len(args) > 0 && args[0].name == "numkeys" {
		return keyRange{first: 1, last: -1, step: 1, counted: true}
	}
	for i, arg := range args {
		switch {
		case arg.kind == "key" && !arg.multiple:
			r.last, r.step = i, 1
		case arg.kind == "key":
			r.last = -1
		case arg.multiple && arg.kind == "block" && arg.parts[0].kind == "key":
			r.last, r.step = -1, len(arg.parts)
		}
	}
	return r
}

// keyNames yields the keys among a command's arguments.
func (s *spec) keyNames(args [][]byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		r := s.keys
		if r.counted {
			n, _ := crdt.ParseInt(args[0])
			r.last = int(min(max(n, 0), int64(len(args)-1)))
		} else if r.last < 0 {
			r.last = len(args) - 1
		}
		for i := r.first; r.step > 0 && i <= r.last; i += r.step {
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

// positions returns the first key among all of a command's words, the last and the step, as COMMAND INFO gives them.
func (s *spec) positions() (first, last, step int64) {
	r, skip := s.keys, s.nameWords()
	if r.step == 0 || r.counted {
		return 0, 0, 0
	}
	return int64(skip + r.first), int64(either(r.last < 0, -1, skip+r.last)), int64(r.step)
}

func (c *Client) keySpec(cmd *spec) {
	r := cmd.keys
	c.out.Map(3)
	c.out.BulkString("flags")
	c.statusSet([]string{either(cmd.has(writes), "RW", "RO"), either(cmd.has(writes), "update", "access")})
	c.out.BulkString("begin_search")
	c.out.Map(2)
	c.textField("type", "index")
	c.out.BulkString("spec")
	c.out.Map(1)
	c.intField("index", int64(cmd.nameWords()))
	c.out.BulkString("find_keys")
	c.out.Map(2)
	c.textField("type", either(r.counted, "keynum", "range"))
	c.out.BulkString("spec")
	if c.out.Map(3); r.counted {
		c.intField("keynumidx", 0)
		c.intField("firstkey", 1)
		c.intField("keystep", 1)
		return
	}
	c.intField("lastkey", int64(r.last))
	c.intField("keystep", int64(r.step))
	c.intField("limit", 0)
}
