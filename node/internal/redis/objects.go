package redis

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// listOf returns an empty list with room for n items. A long one makes the command a slow one, and must
// not be left to grow, since nothing else in the process runs during a long copy.
func listOf[T crdt.Element | []byte](c *engine.Context, n int) []T {
	c.Session.Spend(n)
	return make([]T, 0, n)
}

// deleteObject reports whether the key was there.
func deleteObject(c *engine.Context, name []byte) (existed bool, err error) {
	err = c.Shrink(name, engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
		existed = o.Kind != crdt.None
		if existed {
			o.Delete(change)
		}
		return nil
	})
	return existed, err
}

// removeElements returns how many of the named elements were there.
func removeElements(c *engine.Context, key []byte, kind crdt.Kind, names [][]byte) (removed int, err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		err = c.Shrink(key, kind, func(o *crdt.Object, change *crdt.Change) error {
			removed += btoi(o.Remove(change, names[i]))
			return nil
		})
	}
	return removed, err
}

// discardElements is removeElements for distinct names that are known to be among a key's size elements.
func discardElements(c *engine.Context, key []byte, names [][]byte, size int) (err error) {
	if len(names) == size {
		_, err = deleteObject(c, key)
	} else {
		_, err = removeElements(c, key, engine.AnyKind, names)
	}
	return err
}

// replyCount replies with a number, unless there is an error.
func replyCount(c *engine.Context, n int, err error) error {
	if err == nil {
		c.Out.Int(int64(n))
	}
	return err
}

func replyBulkOrNull(c *engine.Context, text []byte, present bool) {
	if present {
		c.Out.Bulk(text)
	} else {
		c.Out.Null()
	}
}

func checkReply(c *engine.Context) error {
	if c.Out.Len() > engine.MaxReply {
		return engine.ErrLongReply
	}
	return nil
}

func btoi(b bool) int { return either(b, 1, 0) }

// sortStably keeps equal items in their order. It sorts their places, since slices.SortStableFunc is slow with large items.
func sortStably[T any](items []T, compare func(a, b *T) int) {
	before, places := slices.Clone(items), make([]int, len(items))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int {
		if order := compare(&before[a], &before[b]); order != 0 {
			return order
		}
		return a - b
	})
	for i, place := range places {
		items[i] = before[place]
	}
}
