package importer

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// write stores one page of each key that was read, in transactions of about roundBytes.
// A key that was abandoned halfway is removed, since a part would pass for the whole.
func (d database) write(ctx context.Context, read, abandoned []*key) (err error) {
	pipe, size := d.to.TxPipeline(), 0
	for _, k := range abandoned {
		if k.begun {
			pipe.Del(ctx, k.name)
		}
	}
	for _, k := range read {
		for more := true; more && err == nil; more = len(k.page) > 0 {
			size += k.queue(ctx, pipe)
			if size >= roundBytes {
				size, err = 0, d.commit(ctx, pipe)
			}
		}
		k.page = nil
	}
	if err != nil {
		return err
	}
	return d.commit(ctx, pipe)
}

func (d database) commit(ctx context.Context, pipe redis.Pipeliner) (err error) {
	if d.DryRun {
		pipe.Discard()
	} else {
		_, err = pipe.Exec(ctx)
	}
	return err
}

// queue takes about roundBytes at most from the page, and returns their size. The first part
// replaces the key. Each carries the expiry, in case the key runs out between two.
func (k *key) queue(ctx context.Context, pipe redis.Pipeliner) (size int) {
	if !k.begun && k.kind != "string" {
		pipe.Del(ctx, k.name)
	}
	kind := kinds[k.kind]
	args := []any{kind.add, k.name}
	for ; len(k.page) >= kind.width && size < roundBytes; k.page = k.page[kind.width:] {
		if k.kind == "zset" { // the score comes second, and goes first
			k.page[0], k.page[1] = k.page[1], k.page[0]
		}
		for _, text := range k.page[:kind.width] {
			args, size = append(args, text), size+len(text)
		}
	}
	if len(args) > 2 {
		pipe.Do(ctx, args...)
		k.queueFieldExpiry(ctx, pipe, args[2:])
	}
	if len(k.page) < kind.width {
		k.page = nil
	}
	if !k.deadline.IsZero() {
		pipe.Do(ctx, "PEXPIRE", k.name, k.deadline.UnixMilli()-time.Now().UnixMilli())
	} else if k.begun {
		pipe.Persist(ctx, k.name)
	}
	k.begun = true
	return size + len(k.name)
}
