package importer

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/crdt"
)

// While a source is followed, only the source may say that a key or a field has expired. Otherwise one
// could expire here while a write that prolongs it, or that builds on it, is still on its way. So each
// deadline is held: moved far ahead by a fixed time, and moved back at the end. Held deadlines keep their
// order and go with their keys through a rename or a copy, so the importer need remember nothing about
// them. A deadline's own value shows whether it is held, so releasing one twice does no harm.
const (
	holdShift = 3 << 44 // milliseconds, about 1,670 years
	// holdSpan is the first deadline that is too far off to need holding, in the year 2492.
	holdSpan = 15 << 40
)

func isHeld(deadline int64) bool { return holdShift <= deadline && deadline < holdShift+holdSpan }

// held moves a deadline that would look like a held one, in the years 3642 to 4164, to the end of those.
func held(deadline int64) int64 {
	switch {
	case deadline < holdSpan:
		return holdShift + max(deadline, 1)
	case isHeld(deadline):
		return holdShift + holdSpan
	}
	return deadline
}

// holder holds deadlines, and notes what will need releasing. A nil holder leaves them as they are.
type holder struct{ heldKeys, heldFields bool }

// key returns the deadline of a key, as the word of a command.
func (h *holder) key(deadline int64) []byte {
	if h != nil {
		deadline, h.heldKeys = held(deadline), true
	}
	return decimal(deadline)
}

// field is key for a field.
func (h *holder) field(deadline int64) []byte {
	if h != nil {
		deadline, h.heldFields = held(deadline), true
	}
	return decimal(min(deadline, crdt.LastFieldDeadline))
}

// eachPage visits the Redis keys of some databases of Sluice, some at a time. An empty kind means any.
func (im *Import) eachPage(ctx context.Context, dbs []int, kind string, visit func(to *redis.Client, keys []string) error) error {
	for _, db := range dbs {
		to := im.To(db)
		var err error
		for cursor, first := uint64(0), true; err == nil && (first || cursor != 0); first = false {
			var keys []string
			keys, cursor, err = to.ScanType(ctx, cursor, "", 4*keysPerScan, kind).Result()
			if len(keys) > 0 {
				err = visit(to, keys)
			}
		}
		if err := errors.Join(err, to.Close()); err != nil {
			return err
		}
	}
	return nil
}

// wantedDBs lists the databases of Sluice that may be copied into.
func (im *Import) wantedDBs() (dbs []int) {
	for db := range crdt.Databases {
		if im.wantsDB(db) {
			dbs = append(dbs, db)
		}
	}
	return dbs
}

// empty deletes keys one by one. Unlike a flush, that needs no opt-in, and leaves the keys of Jylis's types.
func (im *Import) empty(ctx context.Context, dbs ...int) error {
	return im.eachPage(ctx, dbs, "", func(to *redis.Client, keys []string) error { return to.Del(ctx, keys...).Err() })
}

// releaseKeys moves back the held deadline of every key.
func (im *Import) releaseKeys(ctx context.Context) error {
	done := int64(0)
	return im.eachPage(ctx, im.wantedDBs(), "", func(to *redis.Client, keys []string) error {
		pipe, deadlines := to.Pipeline(), make([]*redis.Cmd, len(keys))
		for i, key := range keys {
			deadlines[i] = pipe.Do(ctx, "PEXPIRETIME", key)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		for i, key := range keys {
			if deadline, _ := deadlines[i].Int64(); isHeld(deadline) {
				pipe.Do(ctx, "PEXPIREAT", key, deadline-holdShift)
			}
		}
		done += int64(len(keys))
		im.Progress("starting the expiry of keys", done, 0, false)
		_, err := pipe.Exec(ctx)
		return err
	})
}

// hashesPerRound is how many give a page in one round trip.
const hashesPerRound = 64

// releaseFields moves back the held deadline of every field.
func (im *Import) releaseFields(ctx context.Context) error {
	return im.eachPage(ctx, im.wantedDBs(), "hash", func(to *redis.Client, names []string) (err error) {
		for some := range slices.Chunk(names, hashesPerRound) {
			var hashes []*key
			for _, name := range some {
				hashes = append(hashes, &key{name: name, kind: "hash"})
			}
			for len(hashes) > 0 && err == nil {
				err = releasePages(ctx, to, hashes)
				hashes = slices.DeleteFunc(hashes, func(k *key) bool { return k.cursor == 0 })
			}
		}
		return err
	})
}

// releasePages does the next page of each of some hashes.
func releasePages(ctx context.Context, to *redis.Client, hashes []*key) error {
	pipe, pages := to.Pipeline(), make([]*redis.ScanCmd, len(hashes))
	for i, k := range hashes {
		pages[i] = pipe.HScan(ctx, k.name, k.cursor, "", pageSize)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for i, k := range hashes {
		k.take(pages[i])
	}
	if err := readFieldTimes(ctx, to, "HPEXPIRETIME", hashes); err != nil {
		return err
	}
	for _, k := range hashes {
		for i, deadline := range k.fieldTimes {
			if isHeld(deadline) {
				pipe.Do(ctx, "HPEXPIREAT", k.name, deadline-holdShift, "FIELDS", 1, k.page[2*i])
			}
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}
