package importer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const tooLong = "a value is longer than 64 MiB"

// run sends a pipeline. A key that has gone or changed its type is no failure.
func run(ctx context.Context, pipe redis.Pipeliner) error {
	commands, _ := pipe.Exec(ctx) // each command has its own error, or that of the connection
	for _, command := range commands {
		if err := command.Err(); err != nil && !errors.Is(err, redis.Nil) && !changedType(err) {
			return err
		}
	}
	return nil
}

func changedType(err error) bool { return redis.HasErrorPrefix(err, "WRONGTYPE") }

// inspect finds the type and size of each key, and returns those that can be copied.
func (d database) inspect(ctx context.Context, keys []*key) (fit []*key, err error) {
	pipe, types := d.from.Pipeline(), make([]*redis.StatusCmd, len(keys))
	for i, k := range keys {
		types[i] = pipe.Type(ctx, k.name)
	}
	if err := run(ctx, pipe); err != nil {
		return nil, err
	}
	lengths := map[*key]*redis.Cmd{}
	for i, k := range keys {
		k.kind = types[i].Val()
		if k.kind == "none" {
			d.result.Vanished++
		} else if reason := d.refusal(k); reason != "" {
			d.skip(d.db, k.name, reason)
		} else {
			fit, lengths[k] = append(fit, k), pipe.Do(ctx, kinds[k.kind].length, k.name)
		}
	}
	err = run(ctx, pipe)
	return slices.DeleteFunc(fit, func(k *key) bool {
		k.cost, _ = lengths[k].Int()
		if k.kind != "string" {
			k.cost = min(k.cost, pageSize) * elementSize
		} else if k.cost > maxValue {
			d.skip(d.db, k.name, tooLong)
		}
		return k.cost > maxValue
	}), err
}

// read fetches the next page and the expiry of each key. It has counted those that are gone.
func (d database) read(ctx context.Context, keys []*key) (read, changed, gone []*key, err error) {
	pipe, asked := d.from.Pipeline(), time.Now().UnixMilli()
	pages, lives := make([]redis.Cmder, len(keys)), make([]*redis.Cmd, len(keys))
	for i, k := range keys {
		switch k.kind {
		case "string":
			pages[i] = redis.NewStringCmd(ctx, "GET", k.name)
		case "list":
			pages[i] = redis.NewStringSliceCmd(ctx, "LRANGE", k.name, k.cursor, k.cursor+pageSize-1)
		default:
			pages[i] = redis.NewScanCmd(ctx, nil, kinds[k.kind].scan, k.name, k.cursor, "COUNT", pageSize)
		}
		_ = pipe.Process(ctx, pages[i])         // it only queues
		lives[i] = pipe.Do(ctx, "PTTL", k.name) // a time left holds even if the two clocks differ
	}
	if err := run(ctx, pipe); err != nil {
		return nil, nil, nil, err
	}
	for i, k := range keys {
		const noKey = -2
		left, _ := lives[i].Int64()
		k.take(pages[i])
		k.deadline = (time.Time{})
		if left >= 0 {
			k.deadline = time.UnixMilli(asked + left)
		}
		empty := len(k.page) == 0 && k.cursor == 0 && !k.begun
		switch {
		case changedType(pages[i].Err()):
			changed = append(changed, k)
		case left == noKey || empty:
			gone = append(gone, k)
			d.result.Vanished++
		case slices.ContainsFunc(k.page, func(text string) bool { return len(text) > maxValue }):
			gone = append(gone, k)
			d.skip(d.db, k.name, tooLong)
		default:
			read = append(read, k)
		}
	}
	return read, changed, gone, d.readFieldDeadlines(ctx, read)
}

func (k *key) take(reply redis.Cmder) {
	switch reply := reply.(type) {
	case *redis.ScanCmd:
		k.page, k.cursor = reply.Val()
	case *redis.StringSliceCmd:
		k.page, k.cursor = reply.Val(), k.cursor+pageSize
		if len(k.page) < pageSize {
			k.cursor = 0
		}
	case *redis.StringCmd:
		if reply.Err() == nil {
			k.page = []string{reply.Val()}
		}
	}
}
