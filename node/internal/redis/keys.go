package redis

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/internal/engine"
)

const (
	defaultScanCount = 10

	// slowBytes is how much a command may parse with the database locked.
	slowBytes = 16 << 10
)

// readKey has reply answer from a key, which lasts only for that call.
func readKey(c *engine.Context, t crdt.Type, name []byte, reply func(*crdt.Key)) error {
	k, err := c.Session.Read(c.Key(t, name))
	if err == nil {
		reply(k)
	}
	return err
}

// addTo makes a write that can take more room, and replies OK.
func addTo(c *engine.Context, t crdt.Type, name []byte, describe func(*crdt.Key, *crdt.Change)) error {
	return c.OK(c.Session.Write(c.Key(t, name), func(k *crdt.Key, change *crdt.Change) error {
		describe(k, change)
		return nil
	}))
}

// removeFrom makes a write that takes data away, and replies OK.
func removeFrom(c *engine.Context, t crdt.Type, name []byte, describe func(*crdt.Key, *crdt.Change)) error {
	return c.OK(c.Session.Shrink(c.Key(t, name), func(k *crdt.Key, change *crdt.Change) error {
		describe(k, change)
		return nil
	}))
}

func deleteKey(t crdt.Type) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		return removeFrom(c, t, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.Delete(k, change, t) })
	}
}

func scanKeys(t crdt.Type) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		cursor, err := engine.Unsigned("cursor", args[0])
		if err != nil {
			return err
		}
		pattern, count, err := scanOptions(args[1:])
		if err != nil {
			return err
		}
		names, next, err := c.Session.Scan(crdt.NewSpace(c.DB, t), cursor, count)
		if err != nil {
			return err
		}
		c.Session.Unlock()
		names = slices.DeleteFunc(names, func(name []byte) bool { return !glob.Match(pattern, name) })
		openPage(c, next)
		engine.Bulks(c.Out, names)
		return nil
	}
}

func scanOptions(args [][]byte) (pattern []byte, count int, err error) {
	pattern, count = []byte("*"), defaultScanCount
	for ; len(args) > 0; args = args[2:] {
		switch {
		case len(args) == 1:
			return nil, 0, engine.ErrArity
		case engine.Is(args[0], "MATCH"):
			pattern = args[1]
			if len(pattern) > glob.MaxPattern {
				return nil, 0, engine.ErrLongPattern
			}
		case engine.Is(args[0], "COUNT"):
			count, err = engine.OptionalNumber("n", args[1:], 0)
			if err != nil || count == 0 {
				return nil, 0, engine.BadArgument("n must be a whole number above 0")
			}
		default:
			return nil, 0, engine.UnknownOption(args[0])
		}
	}
	return pattern, count, nil
}
