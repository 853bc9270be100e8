package copies

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// dump is every key of a node, with what a client reads there.
type dump map[string]content

// content is zero for a key that is not there.
type content struct {
	value    string
	deadline int64 // in Unix milliseconds, or zero
}

// matches allows for a key that expired between two dumps, both made by now.
func (c content) matches(o content, now int64) bool {
	expired := func(c content) bool { return c.deadline != 0 && c.deadline <= now }
	return c == o || c == content{} && expired(o) || o == content{} && expired(c)
}

func (k *Keeper) dump(ctx context.Context, n history.Node) (dump, error) {
	client := k.cluster.Client(n, cluster.Patience)
	defer func() { _ = client.Close() }()
	reads, batch := map[string]*redis.Cmd{}, client.Pipeline()
	for _, word := range []string{"GCOUNT", "PNCOUNT", "TREG", "UJSON"} {
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			scan := redis.NewScanCmd(ctx, client.Process, word, "SCAN", cursor, "COUNT", 1000)
			if err := client.Process(ctx, scan); err != nil {
				return nil, err
			}
			var names []string
			names, cursor = scan.Val()
			for _, name := range names {
				reads[word+" "+name] = batch.Do(ctx, word, "GET", name)
			}
		}
	}
	_, err := batch.Exec(ctx)
	all := dump{}
	for name, read := range reads {
		all[name] = content{value: fmt.Sprint(read.Val())}
	}
	return all, errors.Join(err, all.addRedis(ctx, client))
}

func (k *Keeper) source(ctx context.Context) (dump, error) {
	if _, err := k.cluster.Call(ctx, sourceNode, "SYSTEM", "SYNC"); err != nil {
		return nil, err
	}
	return k.dump(ctx, sourceNode)
}

func (k *Keeper) matches(ctx context.Context, n history.Node, want dump) error {
	got, err := k.dump(ctx, n)
	if err != nil {
		return err
	}
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !got[name].matches(want[name], time.Now().UnixMilli()) {
			return fmt.Errorf("%s is %+v there and %+v at the source, which have %d and %d keys", name, got[name], want[name], len(got), len(want))
		}
	}
	return nil
}

// compare waits until a copy has caught up with the source.
func (k *Keeper) compare(ctx context.Context, what string, same func(want dump) error) {
	start, keys := k.recorder.Now(), 0
	err := cluster.Await(ctx, cluster.Patience, func() error {
		want, err := k.source(ctx)
		keys = len(want)
		if err != nil {
			return err
		}
		return same(want)
	})
	k.record(start, what, keys, err)
}

func (k *Keeper) compareStandby(ctx context.Context, what string) {
	k.compare(ctx, what, func(want dump) error { return k.matches(ctx, history.Standby, want) })
}

func (k *Keeper) compareBackup(ctx context.Context) {
	k.compare(ctx, "the end of the backup", func(want dump) error {
		var archive struct {
			To string `json:"restorable_to"`
		}
		if err := k.cluster.Local.Offline(ctx, &archive, "backup", "describe", "--dest", k.dest); err != nil {
			return err
		}
		err := k.restores(ctx, archive.To, want)
		if err == nil {
			k.moment, k.then = archive.To, want
		}
		return err
	})
}

// comparePast restores the moment of the last comparison, whatever has been written or flushed since.
func (k *Keeper) comparePast(ctx context.Context) {
	if start := k.recorder.Now(); k.moment != "" {
		k.record(start, "the backup as of "+k.moment, len(k.then), k.restores(ctx, k.moment, k.then))
	}
}

func (k *Keeper) restores(ctx context.Context, moment string, want dump) error {
	return errors.Join(
		k.cluster.CLI(ctx, history.Scratch, nil, "restore", "--flush", "--from", k.dest, "--time", moment),
		k.matches(ctx, history.Scratch, want))
}
