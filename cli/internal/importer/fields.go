package importer

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sluicedb/sluice/crdt"
)

// readFieldTimes asks, with HPTTL or HPEXPIRETIME, about each field in the pages of some keys.
// It passes over the keys that are not hashes, or no longer are.
func readFieldTimes(ctx context.Context, from *redis.Client, command string, keys []*key) error {
	pipe, replies := from.Pipeline(), map[*key]*redis.Cmd{}
	for _, k := range keys {
		k.fieldTimes = nil
		if k.kind != "hash" || len(k.page) == 0 {
			continue
		}
		words := []any{command, k.name, "FIELDS", len(k.page) / 2}
		for i := 0; i < len(k.page); i += 2 {
			words = append(words, k.page[i])
		}
		replies[k] = pipe.Do(ctx, words...)
	}
	err := run(ctx, pipe)
	for k, reply := range replies {
		if times, _ := reply.Int64Slice(); len(times) == len(k.page)/2 {
			k.fieldTimes = times
		}
	}
	return err
}

// readFieldDeadlines sets the fieldTimes of some keys to deadlines by this machine's clock, or to zero for none.
func (d database) readFieldDeadlines(ctx context.Context, keys []*key) error {
	if d.noFieldExpiry {
		return nil
	}
	const noExpiry = -1
	asked := time.Now().UnixMilli()
	err := readFieldTimes(ctx, d.from, "HPTTL", keys)
	if redis.HasErrorPrefix(err, "unknown command") {
		d.noFieldExpiry = true
		return nil
	}
	for _, k := range keys {
		for i, left := range k.fieldTimes {
			k.fieldTimes[i] = min(asked+max(left, 0), crdt.LastFieldDeadline) // a field that has just gone expires at once
			if left == noExpiry {
				k.fieldTimes[i] = 0
			}
		}
	}
	return err
}

// queueFieldExpiry follows the write of some fields, each with its value, from the start of the page.
func (k *key) queueFieldExpiry(ctx context.Context, pipe redis.Pipeliner, written []any) {
	for ; len(written) > 0 && len(k.fieldTimes) > 0; written, k.fieldTimes = written[2:], k.fieldTimes[1:] {
		if deadline := k.fieldTimes[0]; deadline != 0 {
			pipe.Do(ctx, "HPEXPIRE", k.name, max(deadline-time.Now().UnixMilli(), 0), "FIELDS", 1, written[0])
		}
	}
}
