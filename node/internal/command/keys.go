package command

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

const (
	defaultScanCount = 10

	// slowBytes is how much a command may parse or print with the database locked.
	slowBytes = 16 << 10
)

func (c *Client) key(t crdt.Type, name []byte) crdt.KeyID {
	return crdt.KeyID{Space: crdt.NewSpace(c.db, t), Name: name}
}

// read has reply answer from a key, which lasts only for that call.
func (c *Client) read(t crdt.Type, name []byte, reply func(*crdt.Key)) error {
	k, err := c.session.Read(c.key(t, name))
	if err == nil {
		reply(k)
	}
	return err
}

// readMuch is read for a reply that can be slow to print. Other clients then go on meanwhile.
func (c *Client) readMuch(t crdt.Type, name []byte, slow func(*crdt.Key) bool, reply func(*crdt.Key)) error {
	k, err := c.session.Read(c.key(t, name))
	if err == nil && k.Size() > slowBytes && slow(k) {
		k = k.Expand()
		err = c.yield()
	}
	if err == nil {
		reply(k)
	}
	return err
}

// add makes a write that can take more room, and replies OK.
func (c *Client) add(t crdt.Type, name []byte, describe func(*crdt.Key, *crdt.Change)) error {
	return c.ok(c.session.Write(c.key(t, name), func(k *crdt.Key, change *crdt.Change) error {
		describe(k, change)
		return nil
	}))
}

// remove makes a write that takes data away, and replies OK.
func (c *Client) remove(t crdt.Type, name []byte, describe func(*crdt.Key, *crdt.Change)) error {
	return c.ok(c.session.Shrink(c.key(t, name), func(k *crdt.Key, change *crdt.Change) error {
		describe(k, change)
		return nil
	}))
}

func deleteKey(t crdt.Type) handler {
	return func(c *Client, args [][]byte) error {
		return c.remove(t, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.Delete(k, change, t) })
	}
}

func scanKeys(t crdt.Type) handler {
	return func(c *Client, args [][]byte) error {
		cursor, err := unsigned("cursor", args[0])
		if err != nil {
			return err
		}
		pattern, count, err := scanOptions(args[1:])
		if err != nil {
			return err
		}
		names, next, err := c.session.Scan(crdt.NewSpace(c.db, t), cursor, count)
		if err != nil {
			return err
		}
		c.session.Unlock()
		names = slices.DeleteFunc(names, func(name []byte) bool { return !glob.Match(pattern, name) })
		c.page(next)
		c.bulks(names)
		return nil
	}
}

func scanOptions(args [][]byte) (pattern []byte, count int, err error) {
	pattern, count = []byte("*"), defaultScanCount
	for ; len(args) > 0; args = args[2:] {
		switch {
		case len(args) == 1:
			return nil, 0, errArity
		case is(args[0], "MATCH"):
			if pattern = args[1]; len(pattern) > maxPattern {
				return nil, 0, errLongPattern
			}
		case is(args[0], "COUNT"):
			if count, err = optionalNumber("n", args[1:], 0); err != nil || count == 0 {
				return nil, 0, badArgument("n must be a whole number above 0")
			}
		default:
			return nil, 0, unknownOption(args[0])
		}
	}
	return pattern, count, nil
}

func unknownOption(arg []byte) error {
	return badArgument(fmt.Sprintf("unknown option '%s'", resp.Excerpt(arg)))
}

func (c *Client) bulks(values [][]byte) {
	c.out.Array(len(values))
	for _, value := range values {
		c.out.Bulk(value)
	}
}
