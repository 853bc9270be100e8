package importer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/crdt"
)

const (
	maxValue = 64 << 20
	// One round trip carries about this much, or one page of one key. An element is guessed at elementSize.
	roundBytes  = 8 << 20
	elementSize = 1 << 10
	pageSize    = 1000 // elements
	maxTries    = 3    // for a key whose type keeps changing
)

var farDatabase = fmt.Sprintf("Sluice has only the databases 0 to %d", crdt.Databases-1)

// kinds has the commands for each type that Sluice shares with Redis.
var kinds = map[string]struct {
	length, scan, add string
	width             int // texts in a page for each element
}{
	"string": {"STRLEN", "", "SET", 1},
	"hash":   {"HLEN", "HSCAN", "HSET", 2},
	"set":    {"SCARD", "SSCAN", "SADD", 1},
	"zset":   {"ZCARD", "ZSCAN", "ZADD", 2},
	"list":   {"LLEN", "", "RPUSH", 1},
	"stream": {length: "XLEN"}, // see stream.go
}

// database copies one numbered database.
type database struct {
	*Import
	db       int
	from, to *redis.Client
}

// key is one key on its way.
type key struct {
	name, kind string
	cost       int // of reading one page, in bytes
	tries      int

	page       []string // a value, or elements as the kind's scan gives them
	fieldTimes []int64  // one for each field in the page of a hash, or none
	cursor     uint64   // of the next page; zero after the last
	deadline   time.Time
	begun      bool // the destination holds part of it
}

func (d database) copyAll(ctx context.Context) error {
	for cursor := uint64(0); ; {
		names, next, err := d.from.Scan(ctx, cursor, d.Match, keysPerScan).Result()
		if err != nil {
			return SourceError{err}
		}
		var keys []*key
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			keys = append(keys, &key{name: name})
		}
		for len(keys) > 0 && err == nil {
			keys, err = d.copyKeys(ctx, keys)
		}
		d.advance(len(names))
		if err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}

// copyKeys returns the keys that changed their type meanwhile, to be tried again.
func (d database) copyKeys(ctx context.Context, keys []*key) (again []*key, err error) {
	keys, err = d.inspect(ctx, keys)
	if err != nil {
		return nil, SourceError{err}
	}
	for _, k := range keys {
		if k.kind != "stream" {
			continue
		}
		if err := d.copyStream(ctx, k); changedType(err) {
			again = d.retry(again, k)
		} else if err != nil {
			return nil, err
		}
	}
	keys = slices.DeleteFunc(keys, func(k *key) bool { return k.kind == "stream" })
	for len(keys) > 0 {
		n, cost := 1, keys[0].cost
		for ; n < len(keys) && cost+keys[n].cost <= roundBytes; n++ {
			cost += keys[n].cost
		}
		read, changed, gone, err := d.read(ctx, keys[:n])
		if err != nil {
			return nil, SourceError{err}
		}
		if err := d.write(ctx, read, slices.Concat(changed, gone)); err != nil {
			return nil, err
		}
		var unfinished []*key
		for _, k := range read {
			if k.cursor == 0 {
				d.count(k.kind, !k.deadline.IsZero())
			} else {
				unfinished = append(unfinished, k)
			}
		}
		for _, k := range changed {
			again = d.retry(again, k)
		}
		clear(keys[:n]) // lets go of the pages
		keys = append(unfinished, keys[n:]...)
		d.advance(0)
	}
	return again, nil
}

// retry adds a key that has changed its type, unless it has done that too often.
func (d database) retry(again []*key, k *key) []*key {
	if k.tries+1 == maxTries {
		d.skip(d.db, k.name, "its type keeps changing")
		return again
	}
	return append(again, &key{name: k.name, tries: k.tries + 1})
}

func (d database) refusal(k *key) string {
	_, known := kinds[k.kind]
	switch {
	case d.db >= crdt.Databases:
		return farDatabase
	case !known:
		return fmt.Sprintf("Sluice lacks the type %q", k.kind)
	}
	return ""
}
