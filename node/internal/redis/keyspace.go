package redis

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// listBatch is how many keys KEYS looks at before it lets other clients in.
const listBatch = 1024

func keyspaceGroup() engine.Group {
	const moves = adds | compound
	const sorts = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA]"
	return engine.Group{Name: "generic", Summary: "Keys of Redis's types. These commands do not see the keys of Jylis's types.", Route: engine.ToKeys, Events: pubsub.Generic, Rows: []engine.Row{
		{Name: "DEL", Form: "key [key ...]", Keys: engine.AllKeys, Traits: writes | compound, Agreement: engine.CountDeleted, Run: del,
			Summary: "Removes what this node has seen of the keys, and returns how many there were."},
		{Name: "UNLINK", Form: "key [key ...]", Keys: engine.AllKeys, Traits: writes | compound, Agreement: engine.CountDeleted, Event: "del", Run: del,
			Summary: "Is DEL."},
		{Name: "EXISTS", Form: "key [key ...]", Keys: engine.AllKeys, Traits: reads | compound | engine.Peeks, Run: exists,
			Summary: "Returns how many of the keys are set."},
		{Name: "TOUCH", Form: "key [key ...]", Keys: engine.AllKeys, Traits: reads | compound, Run: exists,
			Summary: "Is EXISTS, and counts as a use of the keys."},
		{Name: "TYPE", Form: "key", Keys: engine.OneKey, Traits: reads | engine.Peeks, Run: typeOf,
			Summary: "Returns string, hash, set, zset, list, stream or none."},
		{Name: "RENAME", Form: "key newkey", Keys: engine.TwoKeys, Traits: moves, Agreement: engine.InTurn, Event: engine.NoEvent, Run: rename,
			Summary: "Copies the key with its expiry and deletes it, as one write. It takes time in proportion to the key."},
		{Name: "RENAMENX", Form: "key newkey", Keys: engine.TwoKeys, Traits: moves, Agreement: engine.OneWinner, Event: engine.NoEvent, Run: renameNX,
			Summary: "Is RENAME if the new key is unset."},
		{Name: "COPY", Form: "source destination [DB index] [REPLACE]", Keys: engine.TwoKeys, Traits: moves, Agreement: engine.OneWinner, Options: copyAgreement, Event: "copy_to", Run: copyKey, Plan: planCopy,
			Summary: "Copies a key with its expiry."},
		{Name: "MOVE", Form: "key index", Keys: engine.OneKey, Level: raftfsm.Level2, Traits: moves, Agreement: engine.OneWinner, Event: engine.NoEvent, Run: move, Plan: planMove,
			Summary: "Is RENAMENX into another database."},
		{Name: "SORT", Form: sorts + " [STORE destination]", Keys: engine.SortKeys, Level: raftfsm.Level2, Traits: moves, Agreement: engine.InTurn, Options: storeAgreement, Run: sortKey(true), Plan: planSort,
			Summary: "Returns the elements of a list, a set or a sorted set in order, or stores them as a list. The keys that its patterns name are read in the same step."},
		{Name: "SORT_RO", Form: sorts, Keys: engine.OneKey, Level: raftfsm.Level2, Traits: reads | compound, Run: sortKey(false), Plan: planSort,
			Summary: "Is SORT, for reading."},
		{Name: "OBJECT ENCODING", Form: "key", Keys: engine.OneKey, Level: raftfsm.Level2, Traits: reads | engine.Peeks, Run: aboutValue(replyEncoding),
			Summary: "Returns the name of the form in which Redis would hold such a value, or null."},
		{Name: "OBJECT REFCOUNT", Form: "key", Keys: engine.OneKey, Level: raftfsm.Level2, Traits: reads | engine.Peeks, Run: aboutValue(replyReferences),
			Summary: "Returns 1, since keys share no values, or null."},
		{Name: "KEYS", Form: "pattern", Route: engine.Here, Traits: reads, Run: keys,
			Summary: "Returns the keys that match. Other clients go on meanwhile, as during a SCAN."},
		{Name: "SCAN", Form: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Route: engine.Here, Traits: reads, Run: scan,
			Summary: "Returns some keys and the next cursor, which is good on this node."},
		{Name: "RANDOMKEY", Route: engine.Here, Traits: reads, Run: randomKey,
			Summary: "Returns some key, or null."},
		{Name: "DBSIZE", Route: engine.Here, Traits: reads, Run: dbSize,
			Summary: "Returns the number of keys, with those that have expired and are not yet swept."},
	}}
}

func del(c *engine.Context, names [][]byte) error {
	deleted := 0
	for _, name := range names {
		existed, err := deleteObject(c, name)
		deleted += btoi(existed)
		if err != nil {
			return err
		}
	}
	return replyCount(c, deleted, nil)
}

func exists(c *engine.Context, names [][]byte) error {
	found := 0
	for _, name := range names {
		o, err := c.Lookup(name, engine.AnyKind)
		if err != nil {
			return err
		}
		found += btoi(o.Kind != crdt.None)
	}
	return replyCount(c, found, nil)
}

func typeOf(c *engine.Context, args [][]byte) error {
	o, err := c.Lookup(args[0], engine.AnyKind)
	if err == nil {
		c.Out.Status(o.Kind.String())
	}
	return err
}

// copyTo reports whether the source exists, and whether it was copied.
func copyTo(c *engine.Context, from []byte, to crdt.KeyID, replace bool) (found, copied bool, err error) {
	o, err := c.Open(from, engine.AnyKind)
	if err != nil || o.Kind == crdt.None {
		return false, false, err
	}
	if to.Space.DB() == c.DB && bytes.Equal(from, to.Name) {
		return true, false, nil
	}
	source := o.Detach()
	err = c.ChangeAt(to, engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
		copied = replace || o.Kind == crdt.None
		if copied {
			o.Replace(change, source)
		}
		return nil
	})
	return true, copied, err
}

func moveKey(c *engine.Context, from, to []byte, replace bool) (moved bool, err error) {
	found, moved, err := copyTo(c, from, c.Key(crdt.Redis, to), replace)
	if err == nil && !found {
		err = errNoKey
	} else if err == nil && moved {
		_, err = deleteObject(c, from)
		c.Announce(pubsub.Event{Class: pubsub.Generic, Name: "rename_from"}, from)
		c.Announce(pubsub.Event{Class: pubsub.Generic, Name: "rename_to"}, to)
	}
	return moved, err
}

func rename(c *engine.Context, args [][]byte) error {
	_, err := moveKey(c, args[0], args[1], true)
	return c.OK(err)
}

func renameNX(c *engine.Context, args [][]byte) error {
	moved, err := moveKey(c, args[0], args[1], false)
	return replyCount(c, btoi(moved), err)
}

func parseCopyOptions(current int, options [][]byte) (db int, replace bool, err error) {
	for db = current; len(options) > 0 && err == nil; options = options[1:] {
		switch {
		case engine.Is(options[0], "REPLACE"):
			replace = true
		case engine.Is(options[0], "DB") && len(options) > 1:
			options = options[1:]
			db, err = databaseIndex(options[0])
		default:
			err = engine.ErrSyntax
		}
	}
	return db, replace, err
}

// planCopy is needed because the destination may be in another database.
func planCopy(step *engine.Plan, args [][]byte) {
	db, _, err := parseCopyOptions(step.DB, args[2:])
	if err == nil {
		step.Keys[len(step.Keys)-1].Space = crdt.NewSpace(db, crdt.Redis)
	}
}

func copyKey(c *engine.Context, args [][]byte) error {
	db, replace, err := parseCopyOptions(c.DB, args[2:])
	if err != nil {
		return err
	}
	if db == c.DB && bytes.Equal(args[0], args[1]) {
		return errSameKey
	}
	_, copied, err := copyTo(c, args[0], crdt.KeyID{Space: crdt.NewSpace(db, crdt.Redis), Name: args[1]}, replace)
	return replyCount(c, btoi(copied), err)
}

// liveKeys lists about count keys that clients can see. It ends unlocked.
func liveKeys(c *engine.Context, cursor uint64, count int) ([]storage.Listed, uint64, error) {
	listed, next, err := c.Session.List(crdt.NewSpace(c.DB, crdt.Redis), cursor, count)
	now := c.Session.Now()
	c.Session.Unlock()
	return slices.DeleteFunc(listed, func(key storage.Listed) bool { return !key.Live(now) }), next, err
}

func keys(c *engine.Context, args [][]byte) error {
	if len(args[0]) > glob.MaxPattern {
		return engine.ErrLongPattern
	}
	var names [][]byte
	for cursor, size := uint64(0), 0; ; {
		listed, next, err := liveKeys(c, cursor, listBatch)
		for _, key := range listed {
			if matches(args[0], key.Name) {
				names, size = append(names, key.Name), size+len(key.Name)
			}
		}
		cursor = next
		switch {
		case err != nil:
			return err
		case size > engine.MaxReply:
			return engine.ErrLongReply
		case cursor == 0:
			engine.Bulks(c.Out, names)
			return nil
		}
	}
}

// matches is glob.Match, except that as in Redis only a lone * matches an empty name.
func matches(pattern, name []byte) bool {
	return string(pattern) == "*" || (len(name) > 0 || len(pattern) == 0) && glob.Match(pattern, name)
}

func randomKey(c *engine.Context, _ [][]byte) error {
	start := rand.Uint64N(storage.ScanEnd)
	for cursor, wrapped := start, false; !wrapped || cursor <= start; {
		listed, next, err := liveKeys(c, cursor, 16)
		if err != nil {
			return err
		} else if len(listed) > 0 {
			c.Out.Bulk(listed[rand.IntN(len(listed))].Name)
			return nil
		}
		if next == 0 && wrapped {
			break
		}
		cursor, wrapped = next, wrapped || next == 0
	}
	c.Out.Null()
	return nil
}

func dbSize(c *engine.Context, _ [][]byte) error {
	n, err := c.Session.Count(crdt.NewSpace(c.DB, crdt.Redis))
	return replyCount(c, int(n), err)
}
