package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/crdt"
)

// streamCopy is one stream on its way. Its entries go first, and then what it knows of them: its last id and its groups.
type streamCopy struct {
	database
	*key
	out     redis.Pipeliner
	queued  int // bytes
	entries int64
}

var errVanished = errors.New("the key has gone")

func (d database) copyStream(ctx context.Context, k *key) error {
	s := &streamCopy{database: d, key: k, out: d.to.TxPipeline()}
	// Only a group can make a stream that has never had an entry.
	s.out.Del(ctx, k.name)
	s.out.XGroupCreateMkStream(ctx, k.name, "", "0")
	s.out.XGroupDestroy(ctx, k.name, "")
	err := s.copyEntries(ctx)
	if err == nil {
		err = s.copyState(ctx)
	}
	if err == nil {
		err = s.commit(ctx, s.out)
	}
	if err == nil {
		d.count(k.kind, !k.deadline.IsZero())
		return nil
	}
	s.out.Discard()
	if errors.Is(err, errVanished) {
		d.result.Vanished++
		return d.write(ctx, nil, []*key{k})
	}
	if changedType(err) {
		err = cmp.Or(d.write(ctx, nil, []*key{k}), err)
	}
	return err
}

func fromSource(err error) error {
	switch {
	case err == nil || changedType(err):
		return err
	case redis.HasErrorPrefix(err, "no such key") || redis.HasErrorPrefix(err, "NOGROUP"):
		return errVanished
	}
	return SourceError{err}
}

// send queues a command for the destination, and commits once those are about roundBytes.
func (s *streamCopy) send(ctx context.Context, words ...any) error {
	s.out.Do(ctx, words...)
	for _, word := range words {
		text, _ := word.(string)
		s.queued += len(text) + 16
	}
	if s.queued < roundBytes {
		return nil
	}
	s.queued, s.begun = 0, true
	return s.commit(ctx, s.out)
}

// after returns the least id beyond one, since an old Redis has no other way to leave it out of a range.
func after(id string) (next string, ok bool) {
	var parsed crdt.StreamID
	_, err := fmt.Sscanf(id, "%d-%d", &parsed.Ms, &parsed.Seq)
	parsed, ok = parsed.Next()
	return string(parsed.AppendText(nil)), ok && err == nil
}

func (s *streamCopy) copyEntries(ctx context.Context) error {
	for from, more := "-", true; more; {
		// The client's own XRange puts the fields in a map, which loses their order and their repeats.
		page, err := s.from.Do(ctx, "XRANGE", s.name, from, "+", "COUNT", pageSize).Slice()
		if err != nil {
			return fromSource(err)
		}
		for _, item := range page {
			entry, _ := item.([]any)
			if len(entry) != 2 {
				return SourceError{fmt.Errorf("XRANGE gave %v for an entry", item)}
			}
			fields, _ := entry[1].([]any)
			if err := s.send(ctx, append([]any{"XADD", s.name, entry[0]}, fields...)...); err != nil {
				return err
			}
			from, more = after(fmt.Sprint(entry[0]))
		}
		s.entries, more = s.entries+int64(len(page)), more && len(page) == pageSize
	}
	return nil
}

func (s *streamCopy) copyState(ctx context.Context) error {
	info, err := s.from.XInfoStream(ctx, s.name).Result()
	if err != nil {
		return fromSource(err)
	}
	s.out.Do(ctx, "XSETID", s.name, info.LastGeneratedID, "ENTRIESADDED", max(info.EntriesAdded, s.entries), "MAXDELETEDID", cmp.Or(info.MaxDeletedEntryID, "0"))
	groups, err := s.from.XInfoGroups(ctx, s.name).Result()
	if err != nil {
		return fromSource(err)
	}
	for _, group := range groups {
		if err := s.copyGroup(ctx, group); err != nil {
			return err
		}
	}
	asked := time.Now()
	left, err := s.from.PTTL(ctx, s.name).Result()
	if left > 0 {
		s.deadline = asked.Add(left)
		s.out.PExpire(ctx, s.name, time.Until(s.deadline))
	}
	return fromSource(err)
}

func (s *streamCopy) copyGroup(ctx context.Context, group redis.XInfoGroup) error {
	const unknown = -1 // which the client reads as 0
	s.out.Do(ctx, "XGROUP", "CREATE", s.name, group.Name, group.LastDeliveredID, "ENTRIESREAD", cmp.Or(group.EntriesRead, unknown))
	consumers, err := s.from.XInfoConsumers(ctx, s.name, group.Name).Result()
	if err != nil {
		return fromSource(err)
	}
	seen, active := map[string]int64{}, map[string]int64{}
	for _, consumer := range consumers {
		seen[consumer.Name], active[consumer.Name] = msAgo(consumer.Idle), msAgo(cmp.Or(consumer.Inactive, consumer.Idle)) // Redis 7.0 tells only one
		if consumer.Inactive < 0 {
			active[consumer.Name] = crdt.NeverActive
		}
		if err := s.send(ctx, "RESTORECONSUMER", s.name, group.Name, consumer.Name, seen[consumer.Name], active[consumer.Name]); err != nil {
			return err
		}
	}
	for from, more := "-", true; more; {
		page, err := s.from.XPendingExt(ctx, &redis.XPendingExtArgs{Stream: s.name, Group: group.Name, Start: from, End: "+", Count: pageSize}).Result()
		if err != nil {
			return fromSource(err)
		}
		for _, p := range page {
			err := s.send(ctx, "RESTORECONSUMER", s.name, group.Name, p.Consumer, cmp.Or(seen[p.Consumer], msAgo(0)), cmp.Or(active[p.Consumer], msAgo(0)),
				p.ID, msAgo(p.Idle), p.RetryCount)
			if err != nil {
				return err
			}
			from, more = after(p.ID)
		}
		more = more && len(page) == pageSize
	}
	return nil
}

// msAgo returns the Unix millisecond that lies some time back.
func msAgo(idle time.Duration) int64 { return max(time.Now().Add(-idle).UnixMilli(), 0) }
