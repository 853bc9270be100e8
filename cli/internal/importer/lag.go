package importer

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/internal/concurrent"
)

const (
	// quietTime is how long a source must go without a write before the cut-over is complete.
	quietTime = time.Second
	// maxSamples covers an hour of lag. Beyond that, the time that is shown is too long.
	maxSamples = int(time.Hour / beat)
)

// Lag is how far Sluice is behind the source.
type Lag struct {
	Bytes       int64
	Time        time.Duration // since the source was first seen to have something that Sluice still lacks
	Writes      int64         // that have been copied since the snapshot
	CuttingOver bool
}

// sample is an offset that the source had reached by some time.
type sample struct {
	offset int64
	at     time.Time
}

// sourceAt asks a source how far its stream has come.
func sourceAt(ctx context.Context, from *redis.Client) (int64, error) {
	info, err := from.InfoMap(ctx, "replication").Result()
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(info["Replication"]["master_repl_offset"], 10, 64)
}

// watch reports the lag, and returns errCutOver once that has been asked for, the source has been quiet for
// a while, and Sluice has all that it had at the end of that while.
func (f *follower) watch(ctx context.Context) error {
	from := f.From(0)
	defer func() { _ = from.Close() }()
	defer context.AfterFunc(ctx, func() { _ = from.Close() })() // a call does not otherwise end with its context
	var unapplied []sample
	var quietSince time.Time
	var changes int64
	for concurrent.Sleep(ctx, beat) {
		cuttingOver := isClosed(f.CutOver)
		if !f.whole.Load() {
			if cuttingOver {
				return errNoCopyYet
			}
			unapplied = nil
			continue
		}
		asked := time.Now()
		offset, err := sourceAt(ctx, from)
		if err == nil && len(unapplied) < maxSamples {
			unapplied = append(unapplied, sample{offset, asked})
		}
		applied, seen := f.to.applied.Load(), f.changes.Load()
		if err != nil || !f.linked.Load() || !cuttingOver || seen != changes {
			changes, quietSince = seen, time.Now()
		}
		if err != nil || !f.linked.Load() { // the link says what is wrong, and gives up in time
			continue
		}
		for ; len(unapplied) > 0 && unapplied[0].offset <= applied; unapplied = unapplied[1:] {
			if unapplied[0].at.Sub(quietSince) >= quietTime {
				return errCutOver
			}
			f.copies.Store(0)
		}
		lag := Lag{Bytes: max(offset-applied, 0), Writes: f.writes.Load(), CuttingOver: cuttingOver}
		if len(unapplied) > 0 {
			lag.Time = asked.Sub(unapplied[0].at)
		}
		f.Report(lag)
	}
	return ctx.Err()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
