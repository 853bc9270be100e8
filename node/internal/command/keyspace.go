package command

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/storage"
)

// listBatch is how many keys KEYS looks at before it lets other clients in.
const listBatch = 1024

func keyspaceGroup() group {
	const moves = writes | grows | compound
	return group{"generic", "Keys of Redis's types. These commands do not see the keys of Jylis's types.", 0, []row{
		{"DEL", "key [key ...]", writes | compound, del, "Removes what this node has seen of the keys, and returns how many there were."},
		{"UNLINK", "key [key ...]", writes | compound, del, "Is DEL."},
		{"EXISTS", "key [key ...]", reads | compound, exists, "Returns how many of the keys are set."},
		{"TOUCH", "key [key ...]", reads | compound, exists, "Is EXISTS."},
		{"TYPE", "key", reads, typeOf, "Returns string, hash, set, zset or none."},
		{"RENAME", "key newkey", moves, rename, "Copies the key with its expiry and deletes it, as one write. It takes time in proportion to the key."},
		{"RENAMENX", "key newkey", moves, renameNX, "Is RENAME if the new key is unset on this node."},
		{"COPY", "source destination [DB index] [REPLACE]", moves, copyKey, "Copies a key with its expiry."},
		{"KEYS", "pattern", reads, keys, "Returns the keys that match. Other clients go on meanwhile, as during a SCAN."},
		{"SCAN", "cursor [MATCH pattern] [COUNT count] [TYPE type]", reads, scan, "Returns some keys and the next cursor, which is good on this node."},
		{"RANDOMKEY", "", reads, randomKey, "Returns some key, or null."},
		{"DBSIZE", "", reads, dbSize, "Returns the number of keys, with those that have expired and are not yet swept."},
	}}
}

func del(c *Client, names [][]byte) error {
	deleted := 0
	for _, name := range names {
		existed, err := c.deleteObject(name)
		if deleted += btoi(existed); err != nil {
			return err
		}
	}
	return c.count(deleted, nil)
}

func exists(c *Client, names [][]byte) error {
	found := 0
	for _, name := range names {
		o, err := c.lookup(name, anyKind)
		if err != nil {
			return err
		}
		found += btoi(o.Kind != crdt.None)
	}
	return c.count(found, nil)
}

func typeOf(c *Client, args [][]byte) error {
	o, err := c.lookup(args[0], anyKind)
	if err == nil {
		c.out.Status(o.Kind.String())
	}
	return err
}

// copyTo reports whether the source exists, and whether it was copied.
func (c *Client) copyTo(from []byte, to crdt.KeyID, replace bool) (found, copied bool, err error) {
	o, err := c.open(from, anyKind)
	if err != nil || o.Kind == crdt.None {
		return false, false, err
	}
	if to.Space.DB() == c.db && bytes.Equal(from, to.Name) {
		return true, false, nil
	}
	source := o.Detach()
	err = c.changeAt(to, anyKind, func(o *crdt.Object, change *crdt.Change) error {
		if copied = replace || o.Kind == crdt.None; copied {
			o.Replace(change, source)
		}
		return nil
	})
	return true, copied, err
}

func (c *Client) move(from, to []byte, replace bool) (moved bool, err error) {
	found, moved, err := c.copyTo(from, c.redisKey(to), replace)
	if err == nil && !found {
		err = failf("no such key")
	} else if err == nil && moved {
		_, err = c.deleteObject(from)
	}
	return moved, err
}

func rename(c *Client, args [][]byte) error {
	_, err := c.move(args[0], args[1], true)
	return c.ok(err)
}

func renameNX(c *Client, args [][]byte) error {
	moved, err := c.move(args[0], args[1], false)
	return c.count(btoi(moved), err)
}

func parseCopyOptions(current int, options [][]byte) (db int, replace bool, err error) {
	for db = current; len(options) > 0 && err == nil; options = options[1:] {
		switch {
		case is(options[0], "REPLACE"):
			replace = true
		case is(options[0], "DB") && len(options) > 1:
			options = options[1:]
			db, err = databaseIndex(options[0])
		default:
			err = errSyntax
		}
	}
	return db, replace, err
}

func copyKey(c *Client, args [][]byte) error {
	db, replace, err := parseCopyOptions(c.db, args[2:])
	if err != nil {
		return err
	}
	if db == c.db && bytes.Equal(args[0], args[1]) {
		return failf("source and destination objects are the same")
	}
	_, copied, err := c.copyTo(args[0], crdt.KeyID{Space: crdt.NewSpace(db, crdt.Redis), Name: args[1]}, replace)
	return c.count(btoi(copied), err)
}

// live lists about count keys that clients can see. It ends unlocked.
func (c *Client) live(cursor uint64, count int) ([]storage.Listed, uint64, error) {
	listed, next, err := c.session.List(crdt.NewSpace(c.db, crdt.Redis), cursor, count)
	now := c.session.Now()
	c.session.Unlock()
	return slices.DeleteFunc(listed, func(key storage.Listed) bool { return !key.Live(now) }), next, err
}

func keys(c *Client, args [][]byte) error {
	if len(args[0]) > maxPattern {
		return errLongPattern
	}
	var names [][]byte
	for cursor, size := uint64(0), 0; ; {
		listed, next, err := c.live(cursor, listBatch)
		for _, key := range listed {
			if matches(args[0], key.Name) {
				names, size = append(names, key.Name), size+len(key.Name)
			}
		}
		switch cursor = next; {
		case err != nil:
			return err
		case size > maxReply:
			return errLongReply
		case cursor == 0:
			c.bulks(names)
			return nil
		}
	}
}

// matches is glob.Match, except that as in Redis only a lone * matches an empty name.
func matches(pattern, name []byte) bool {
	return string(pattern) == "*" || (len(name) > 0 || len(pattern) == 0) && glob.Match(pattern, name)
}

func randomKey(c *Client, _ [][]byte) error {
	start := rand.Uint64N(storage.ScanEnd)
	for cursor, wrapped := start, false; !wrapped || cursor <= start; {
		listed, next, err := c.live(cursor, 16)
		if err != nil {
			return err
		} else if len(listed) > 0 {
			c.out.Bulk(listed[rand.IntN(len(listed))].Name)
			return nil
		}
		if next == 0 && wrapped {
			break
		}
		cursor, wrapped = next, wrapped || next == 0
	}
	c.out.Null()
	return nil
}

func dbSize(c *Client, _ [][]byte) error {
	n, err := c.session.Count(crdt.NewSpace(c.db, crdt.Redis))
	return c.count(int(n), err)
}
