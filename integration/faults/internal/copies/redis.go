package copies

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// readers queue the read of a Redis key of each type, and return how to print its reply.
var readers = map[string]func(context.Context, redis.Pipeliner, string) func() string{
	"string": func(ctx context.Context, batch redis.Pipeliner, name string) func() string {
		return printed(batch.MGet(ctx, name).Val)
	},
	"hash": func(ctx context.Context, batch redis.Pipeliner, name string) func() string {
		return printed(batch.HGetAll(ctx, name).Val)
	},
	"set": func(ctx context.Context, batch redis.Pipeliner, name string) func() string {
		members := batch.SMembers(ctx, name)
		return printed(func() []string { return slices.Sorted(slices.Values(members.Val())) })
	},
	"zset": func(ctx context.Context, batch redis.Pipeliner, name string) func() string {
		return printed(batch.ZRangeWithScores(ctx, name, 0, -1).Val)
	},
	"list": func(ctx context.Context, batch redis.Pipeliner, name string) func() string {
		return printed(batch.LRange(ctx, name, 0, -1).Val)
	},
	"stream": func(ctx context.Context, batch redis.Pipeliner, name string) func() string {
		return printed(batch.XRange(ctx, name, "-", "+").Val)
	},
}

func printed[T any](reply func() T) func() string {
	return func() string { return fmt.Sprint(reply()) }
}

// addRedis adds a node's Redis keys to d.
func (d dump) addRedis(ctx context.Context, client *redis.Client) error {
	const absent = -2
	batch := client.Pipeline()
	var adds []func()
	for kind, read := range readers {
		names := client.ScanType(ctx, 0, "", 1000, kind).Iterator()
		for key := range names.Vals(ctx) {
			// The deadline is read last, so it shows whether the key was still there for its value.
			name, value, deadline := kind+" "+key, read(ctx, batch, key), batch.Do(ctx, "PEXPIRETIME", key)
			adds = append(adds, func() {
				if at, _ := deadline.Int64(); at != absent {
					d[name] = content{value(), max(at, 0)}
				}
			})
		}
		if err := names.Err(); err != nil {
			return err
		}
	}
	_, err := batch.Exec(ctx)
	for _, add := range adds {
		add()
	}
	return err
}
