package importer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
)

const (
	// beat is how often the source gets an ACK, and is asked how far it has come.
	beat = 250 * time.Millisecond
	// maxCopies is how many snapshots in a row may go by without Sluice's catching up.
	maxCopies = 3
)

var (
	errCutOver      = errors.New("the cut-over is complete")
	errNoCopyYet    = Explained("interrupted before the copy was complete")
	errOtherHistory = Explained("it has restarted or been replaced, and its data may no longer be what was copied. " +
		"Sluice keeps what it had when the link broke")
	errTooSlow = Explained("it keeps dropping the link before Sluice has caught up; raise client-output-buffer-limit for replicas, and repl-backlog-size, there")
	// ErrSkipped ends the following of a source whose snapshot could not be copied whole.
	ErrSkipped = errors.New("some keys cannot be copied")
)

// Following is what Follow needs beyond an Import.
type Following struct {
	EmptyFirst bool
	CutOver    <-chan struct{} // it is closed once the source's writers have been told to stop
	Report     func(Lag)
	Notice     func(text string)
}

// follower keeps Sluice a copy of a source, over one link after another.
type follower struct {
	replayer
	Following
	at     position     // up to which the stream has been read
	whole  atomic.Bool  // a snapshot has been loaded
	linked atomic.Bool  // the source has accepted the present link
	copies atomic.Int32 // since Sluice last caught up
}

// Follow copies a snapshot of the source and then its writes, as a replica would, until the cut-over or
// a failure. It then starts the expiry of what it has copied, even if ctx has ended.
func (im *Import) Follow(ctx context.Context, how Following) (Result, error) {
	im.resetResult()
	known, err := im.knownCommands(ctx)
	if err != nil {
		return im.result, err
	}
	to, err := im.openDestination(ctx)
	if err != nil {
		return im.result, err
	}
	f := &follower{Following: how, replayer: replayer{Import: im, to: to, known: known}}
	f.loader = loader{to: to, holder: &f.holder}
	following, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { stop(f.watch(following)) })
	stop(f.run(following))
	watching.Wait()
	err = cmp.Or(to.close(), context.Cause(following))
	if errors.Is(err, errCutOver) {
		err = nil
	}
	im.result.Writes = f.writes.Load()
	if failure := f.release(context.WithoutCancel(ctx)); failure != nil {
		im.result.ExpiryHeld = true
		err = cmp.Or(err, failure)
	}
	return im.result, err
}

func (im *Import) knownCommands(ctx context.Context) (map[string]bool, error) {
	to := im.To(0)
	names, err := to.CommandList(ctx, nil).Result()
	known := map[string]bool{}
	for _, name := range names {
		known[strings.ToUpper(name)] = true
	}
	return known, errors.Join(err, to.Close())
}

func (f *follower) release(ctx context.Context) (err error) {
	if f.heldKeys {
		err = f.releaseKeys(ctx)
	}
	if err == nil && f.heldFields {
		err = f.releaseFields(ctx)
	}
	return err
}

// brokenLink is a failure that another try may get past.
type brokenLink struct{ error }

// run returns only with an error.
func (f *follower) run(ctx context.Context) error {
	var brokenSince time.Time
	for {
		err := f.followLink(ctx)
		linked := f.linked.Swap(false)
		broken, again := errors.AsType[brokenLink](err)
		if !again || ctx.Err() != nil {
			return err
		}
		if linked {
			brokenSince = time.Now()
			f.Notice(fmt.Sprintf("The link to the source broke (%v). Connecting again.", broken.error))
		}
		if time.Since(brokenSince) > f.Timeout { // also if there has never been a link
			return SourceError(broken)
		}
		if !concurrent.Sleep(ctx, beat) {
			return ctx.Err()
		}
	}
}

// followLink follows one link until it breaks, or something fails.
func (f *follower) followLink(ctx context.Context) error {
	l, err := f.dialLink(ctx, f.to.flush)
	if err != nil {
		return brokenLink{err}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, l.close)
	at, full, err := l.ask(f.at)
	if err != nil {
		return brokenLink{err}
	}
	if full && f.at.history != "" && f.at.history != at.history {
		return SourceError{errOtherHistory}
	}
	f.linked.Store(true)
	if full {
		err = f.copyAll(ctx, l, at)
	} else {
		f.at = at
		f.Notice("The source has resumed where the link broke.")
	}
	if err == nil {
		go every(ctx, func() { l.ack(f.to.applied.Load()) })
		err = f.replay(ctx, l)
	}
	switch {
	case f.to.err() != nil:
	case l.broken != nil:
		return brokenLink{l.broken}
	case errors.Is(err, errProtocol):
		return SourceError{err}
	}
	return err
}

// every calls do at once, and then on every beat until ctx ends.
func every(ctx context.Context, do func()) {
	for do(); concurrent.Sleep(ctx, beat); {
		do()
	}
}

// copyAll replaces what Sluice holds with the snapshot of a position.
func (f *follower) copyAll(ctx context.Context, l *link, at position) error {
	first := f.at.history == ""
	if f.copies.Add(1) > maxCopies {
		return SourceError{errTooSlow}
	} else if !first {
		f.Notice("The source no longer has the writes since then, so everything is copied again.")
	}
	f.whole.Store(false)
	f.at = position{at.history, -1} // no source can resume from there, should the link break again
	loading, loaded := context.WithCancel(ctx)
	defer loaded()
	go every(loading, func() { l.write([]byte("\n")) }) // or the source would take the importer for dead
	if !first || f.EmptyFirst {
		if err := f.clear(ctx); err != nil {
			return err
		}
	}
	err := l.snapshot(func(from *bufio.Reader) (int64, error) {
		r, err := f.loadSnapshot(from, &f.loader)
		if err != nil {
			return 0, err
		}
		f.db = r.StreamDB
		return r.Offset(), nil
	})
	if err != nil {
		return cmp.Or(f.to.err(), error(SourceError{Explained("its snapshot cannot be read: " + err.Error())}))
	}
	if f.result.Skipped > 0 && !f.Partial {
		return ErrSkipped
	}
	f.at, f.to.offset = at, at.offset
	err = f.to.drain()
	f.whole.Store(err == nil)
	return err
}

// clear removes what an earlier copy has left.
func (f *follower) clear(ctx context.Context) error {
	err := f.to.abandon()
	if err == nil && f.wantsAll() {
		err = f.to.do("FUNCTION", []byte("FLUSH"))
	}
	return cmp.Or(err, f.flush(ctx, f.wantedDBs()...))
}

// replay returns only with an error.
func (f *follower) replay(ctx context.Context, l *link) error {
	for l.count = f.at.offset; ; {
		c, err := l.command()
		if long := errors.Is(err, errLongCommand); err == nil || long {
			err = f.apply(ctx, c, long)
		}
		if err != nil {
			return err
		}
		f.at.offset = l.count
		if !f.to.inTransaction {
			f.to.offset = l.count
		}
		if c.is(0, "REPLCONF") && c.is(1, "GETACK") { // a client of the source is in WAIT
			if err := f.to.drain(); err != nil {
				return err
			}
			l.ack(f.to.applied.Load())
		}
	}
}
