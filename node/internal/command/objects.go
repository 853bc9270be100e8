package command

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/storage"
)

const (
	// anyKind is for commands that take a key of any type.
	anyKind = crdt.None
	// maxReply bounds a reply that can be far longer than the keys it comes from.
	maxReply = 1 << 30
	// slowElements is how many elements a command may print with the database locked.
	slowElements = 1024
)

var (
	errWrongType = &admin.Error{Code: "WRONGTYPE", Message: "Operation against a key holding the wrong kind of value"}
	errLongReply = limitError{failf("the reply would be longer than 1 GiB; ask for less at a time")}
)

func (c *Client) redisKey(name []byte) crdt.KeyID { return c.key(crdt.Redis, name) }

func (c *Client) nowMs() int64 { return c.session.Now().UnixMilli() }

// view keeps the Object in the Client, so that passing it on allocates nothing.
func (c *Client) view(k *crdt.Key, kind crdt.Kind) (*crdt.Object, error) {
	c.object = crdt.Open(k, c.session.Now())
	if found := c.object.Kind; kind != anyKind && found != crdt.None && found != kind {
		return nil, errWrongType
	}
	return &c.object, nil
}

// open returns a key that is unset or of the given kind. It lasts until the next key is used.
func (c *Client) open(name []byte, kind crdt.Kind) (*crdt.Object, error) {
	k, err := c.session.Read(c.redisKey(name))
	if err != nil {
		return nil, err
	}
	return c.view(k, kind)
}

// lookup is open for a command that only reads, whose hits and misses INFO counts.
func (c *Client) lookup(name []byte, kind crdt.Kind) (*crdt.Object, error) {
	o, err := c.open(name, kind)
	if err == nil && o.Kind == crdt.None {
		c.misses++
	} else {
		c.hits++
	}
	return o, err
}

// lookupWhole is lookup for a command that prints all elements of the key.
// If they are many, it lets other clients in.
func (c *Client) lookupWhole(name []byte, kind crdt.Kind) (*crdt.Object, error) {
	o, err := c.lookup(name, kind)
	if err == nil {
		err = c.letGo(o, o.Len())
	}
	return o, err
}

// letGo lets other clients in while many elements of o are printed.
func (c *Client) letGo(o *crdt.Object, elements int) error {
	if elements <= slowElements || c.atomic {
		return nil
	}
	*o = o.Detach()
	return c.yield()
}

// An edit describes one write to a key. If it fails, nothing is written.
type edit func(*crdt.Object, *crdt.Change) error

// change makes a write that can take more room.
func (c *Client) change(name []byte, kind crdt.Kind, describe edit) error {
	return c.changeAt(c.redisKey(name), kind, describe)
}

func (c *Client) changeAt(id crdt.KeyID, kind crdt.Kind, describe edit) error {
	return c.session.Write(id, func(k *crdt.Key, change *crdt.Change) error { return c.describeOn(k, change, kind, describe) })
}

// shrink makes a write that is accepted when memory or disk is short.
func (c *Client) shrink(name []byte, kind crdt.Kind, describe edit) error {
	return c.session.Shrink(c.redisKey(name), func(k *crdt.Key, change *crdt.Change) error { return c.describeOn(k, change, kind, describe) })
}

func (c *Client) describeOn(k *crdt.Key, change *crdt.Change, kind crdt.Kind, describe edit) error {
	o, err := c.view(k, kind)
	if err != nil {
		return err
	}
	return describe(o, change)
}

// deleteObject reports whether the key was there.
func (c *Client) deleteObject(name []byte) (existed bool, err error) {
	err = c.shrink(name, anyKind, func(o *crdt.Object, change *crdt.Change) error {
		if existed = o.Kind != crdt.None; existed {
			o.Delete(change)
		}
		return nil
	})
	return existed, err
}

// removeElements returns how many of the named elements were there.
func (c *Client) removeElements(key []byte, kind crdt.Kind, names [][]byte) (removed int, err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.shrink(key, kind, func(o *crdt.Object, change *crdt.Change) error {
			removed += btoi(o.Remove(change, names[i]))
			return nil
		})
	}
	return removed, err
}

// discard is removeElements for distinct names that are known to be among a key's size elements.
func (c *Client) discard(key []byte, names [][]byte, size int) (err error) {
	if len(names) == size {
		_, err = c.deleteObject(key)
	} else {
		_, err = c.removeElements(key, anyKind, names)
	}
	return err
}

// announce adds what a command is going to do to an atomic step.
func (c *Client) announce(intent *storage.Intent, cmd *spec, db int, args [][]byte) {
	for name := range cmd.keyNames(args) {
		intent.Keys = append(intent.Keys, crdt.KeyID{Space: crdt.NewSpace(db, cmd.keyType), Name: name})
	}
	if cmd.name == "COPY" { // the one command with a key in another database
		if to, _, err := parseCopyOptions(db, args[2:]); err == nil {
			intent.Keys[len(intent.Keys)-1].Space = crdt.NewSpace(to, crdt.Redis)
		}
	}
	if intent.Writes = intent.Writes || cmd.has(writes); cmd.has(grows) {
		for _, arg := range args {
			intent.Growth += len(arg) + 32
		}
	}
}

// atomically runs a command of several steps so that it is seen whole or not at all.
func (c *Client) atomically(intent storage.Intent, run func() error) error {
	if c.atomic {
		return run()
	}
	c.atomic = true
	defer func() { c.atomic = false }()
	return c.session.Atomically(intent, run)
}

// count replies with a number, unless there is an error.
func (c *Client) count(n int, err error) error {
	if err == nil {
		c.out.Int(int64(n))
	}
	return err
}

func (c *Client) bulkOrNull(text []byte, present bool) {
	if present {
		c.out.Bulk(text)
	} else {
		c.out.Null()
	}
}

func (c *Client) checkReply() error {
	if c.out.Len() > maxReply {
		return errLongReply
	}
	return nil
}

func btoi(b bool) int { return either(b, 1, 0) }
