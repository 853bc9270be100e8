package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"
	"github.com/sluicedb/sluice/cli/internal/importer"
	"github.com/sluicedb/sluice/node/admin/words"
)

// lagEvery is how often the lag is printed.
const lagEvery = 5 * time.Second

// follow is given the keys that each database of the cluster holds.
func (r *importRun) follow(source clientSettings, held map[int]int64) error {
	if err := r.confirmFollow(held); err != nil {
		return err
	}
	ctx, cutOver, stop := cutOverSignals(r.c.Context)
	defer stop()
	out := &followOutput{to: r.Stderr, bar: r.bar}
	r.job.Progress = out.progress
	following, giveUp := context.WithCancel(ctx)
	defer giveUp()
	report := func(lag importer.Lag) {
		// The user must learn of evictions before stopping the application for the cut-over.
		if r.unacceptedEvictions(following) > 0 {
			giveUp()
			return
		}
		out.lag(lag)
	}
	result, err := r.job.Follow(following, importer.Following{EmptyFirst: r.c.Bool("empty-first"), CutOver: cutOver, Report: report, Notice: out.notice})
	if err == nil || errors.Is(err, importer.ErrSkipped) {
		return r.finish(result)
	}
	switch evicted := r.unacceptedEvictions(ctx); {
	case evicted > 0: // also the likely cause of a refused write, such as the RENAME of a key that is gone
		err = r.evictions.failure(evicted)
	case errors.As(err, new(importer.SourceError)):
		err = sourceFailure(source, err)
	case !errors.As(err, new(importer.Explained)):
		err = r.member.explain(err)
	}
	return fmt.Errorf("%w\nThere was no cut-over: the copy stopped after %s and %s, and may lack later ones%s. To begin again, pass --empty-first", causeOf(ctx, err),
		words.Count(result.Keys, "key"), words.Count(result.Writes, "write"), either(result.ExpiryHeld, ". Its keys do not expire", ""))
}

// unacceptedEvictions is 0 under --partial. It is also 0 if the node does not answer, which the next write or finish reports.
func (r *importRun) unacceptedEvictions(ctx context.Context) int64 {
	if r.job.Partial {
		return 0
	}
	evicted, _ := r.evictions.count(ctx)
	return evicted
}

// confirmFollow sees to it that the cluster starts empty, as a replica does. The source's writes would otherwise mix with other keys.
func (r *importRun) confirmFollow(held map[int]int64) error {
	var keys int64
	for db, n := range held {
		if r.job.Only < 0 || db == r.job.Only {
			keys += n
		}
	}
	var libraries []redis.Library
	if r.job.Only < 0 {
		var err error
		libraries, err = r.member.redis.FunctionList(r.c.Context, redis.FunctionListQuery{}).Result()
		if err != nil {
			return r.member.explain(err)
		}
	}
	if keys == 0 && len(libraries) == 0 {
		return nil
	}
	holdings := words.Count(keys, "key") + either(len(libraries) > 0, " and some functions", "")
	if !r.c.Bool("empty-first") {
		return fmt.Errorf("--follow makes the cluster an exact copy, but it already holds %s; pass --empty-first to delete them", holdings)
	}
	return r.confirm(r.c, func(w io.Writer) error {
		printf(w, "This deletes the %s that the cluster holds, and then copies the source.\n", holdings)
		return nil
	})
}

// cutOverSignals takes the first Ctrl-C or SIGTERM as the request to cut over. A second one, or a lost
// terminal, ends ctx. After that, a signal ends the process as usual.
func cutOverSignals(parent context.Context) (ctx context.Context, cutOver <-chan struct{}, stop func()) {
	ctx, stop = context.WithCancel(parent)
	signals, asked := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		defer stop()
		defer signal.Stop(signals)
		select {
		case first := <-signals:
			if first == syscall.SIGHUP {
				return
			}
			close(asked)
		case <-ctx.Done():
		}
		select {
		case <-signals:
		case <-ctx.Done():
		}
	}()
	return ctx, asked, stop
}

// followOutput keeps the lines and the progress bar of several goroutines apart.
type followOutput struct {
	mu          sync.Mutex
	to          io.Writer
	bar         *progress
	shown       time.Time // when the lag last was
	cuttingOver bool
}

func (o *followOutput) progress(stage string, done, total int64, inBytes bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.bar.show(stage, done, total, inBytes)
}

func (o *followOutput) notice(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.bar.clear()
	printf(o.to, "%s\n", text)
}

// lag is for one goroutine.
func (o *followOutput) lag(lag importer.Lag) {
	switch {
	case o.shown.IsZero():
		o.notice("The snapshot is copied. To cut over, stop the source's writers and press Ctrl-C.")
	case lag.CuttingOver != o.cuttingOver:
		o.notice("Cutting over, once the source has had no write for a second. Press Ctrl-C again to give up.")
	case time.Since(o.shown) < lagEvery:
		return
	}
	first := o.shown.IsZero()
	o.shown, o.cuttingOver = time.Now(), lag.CuttingOver && !first
	o.notice(fmt.Sprintf("Following: %s and %.1f s behind, after %s.", humanize.IBytes(uint64(lag.Bytes)), lag.Time.Seconds(), words.Count(lag.Writes, "write")))
}
