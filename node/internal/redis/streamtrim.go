package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

const (
	// A trim with ~ removes whole blocks of this many entries or bytes, and by default no more than so many blocks. Redis's are as large.
	trimBlock      = 100
	trimBlockBytes = 4 << 10
	trimBlocks     = 100
)

// trimming is the options of XADD and XTRIM.
type trimming struct {
	byLength, byID bool
	maxLen         int
	minID          crdt.StreamID
	roughly        bool
	limit          int // negative if none was given
	noNewStream    bool
}

// parse returns the words after the options.
func (t *trimming) parse(args [][]byte, adding bool) (rest [][]byte, err error) {
	t.limit = -1
	for rest = args; len(rest) > 0 && err == nil; rest = rest[1:] {
		switch word, more := rest[0], len(rest) > 1; {
		case more && (engine.Is(word, "MAXLEN") || engine.Is(word, "MINID")):
			rest, err = t.parseThreshold(rest)
		case more && engine.Is(word, "LIMIT"):
			rest = rest[1:]
			t.limit, err = countOf("LIMIT", rest[0])
		case adding && engine.Is(word, "NOMKSTREAM"):
			t.noNewStream = true
		case adding:
			return rest, nil
		default:
			err = engine.ErrSyntax
		}
	}
	return rest, err
}

func countOf(option string, arg []byte) (int, error) {
	n, err := integer(arg)
	if err == nil && n < 0 {
		err = engine.Failf("The %s argument must be >= 0.", option)
	}
	return int(n), err
}

// parseThreshold returns the words from the last that it has read.
func (t *trimming) parseThreshold(words [][]byte) (rest [][]byte, err error) {
	if t.byLength || t.byID {
		return words, engine.Failf("syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	rest = words[1:]
	if len(rest) > 1 && (string(rest[0]) == "~" || string(rest[0]) == "=") {
		t.roughly, rest = string(rest[0]) == "~", rest[1:]
	}
	t.byLength, t.byID = engine.Is(words[0], "MAXLEN"), engine.Is(words[0], "MINID")
	if t.byLength {
		t.maxLen, err = countOf("MAXLEN", rest[0])
	} else {
		t.minID, err = parseID(rest[0], 0)
	}
	return rest, err
}

func (t *trimming) check(adding bool) error {
	switch trims := t.byLength || t.byID; {
	case t.limit > 0 && !trims:
		return engine.Failf("syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case !adding && !trims:
		return engine.Failf("syntax error, XTRIM must be called with a trimming strategy")
	case t.limit >= 0 && !t.roughly:
		return engine.Failf("syntax error, LIMIT cannot be used without the special ~ option")
	}
	return nil
}

// apply returns how many entries it has removed.
func (t *trimming) apply(c *engine.Context, name []byte) (n int, err error) {
	c.AsOwn("xtrim")
	err = editStream(c, name, func(s crdt.StreamView, change *crdt.Change) error {
		n = max(s.Len()-t.maxLen, 0)
		if t.byID {
			n = s.Before(t.minID)
		}
		if t.roughly {
			n = min(n, either(t.limit < 0, trimBlocks*trimBlock, orAll(t.limit)))
		}
		if t.roughly && n < s.Len() {
			gone := int(s.History().Added%trimBlock) - s.Len()%trimBlock + trimBlock // blocks begin with the first entry ever
			whole := max(n-(gone+n)%trimBlock, 0)
			n = whole + s.Blocks(whole, n, trimBlockBytes)
		}
		s.Trim(change, n)
		return nil
	})
	return n, err
}

func xtrim(c *engine.Context, args [][]byte) error {
	var t trimming
	if _, err := t.parse(args[1:], false); err != nil {
		return err
	}
	if err := t.check(false); err != nil {
		return err
	}
	n, err := t.apply(c, args[0])
	return replyCount(c, n, err)
}
