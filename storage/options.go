// Package storage keeps a node's data: a log of frames, a cache of keys, and
// checkpoints of that cache in badger. It never looks inside a payload. It may
// import crdt and the packages under internal.
//
// A Store holds the DB of the current epoch. Clients use a Session, which
// follows the Store from one DB to the next. Everything else is bound to one
// DB, and fails with ErrEnded once a flush or a reload has replaced it.
//
// Locks are taken in this order: Store.swapMu, stager.mu, image.mu, DB.mergeMu, DB.tidyMu, checkpointer.mu,
// logWriter.mu, shelf.mu, Store.pastMu, DB.mu. No file is read or written under
// DB.mu, unless an atomic step needs rows that it did not announce, or a repair or a guard does.
package storage

import (
	"cmp"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/badgerkv"
	"github.com/sluicedb/sluice/storage/internal/rows"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

// The errors that callers act on. They come wrapped with the cause and the way
// out; any other error is a failure to read or write.
var (
	ErrOutOfMemory = errors.New("the data has outgrown its bound")
	ErrDiskFull    = errors.New("the disk is nearly full")
	ErrTooLarge    = errors.New("the write is too large to log")
	ErrLoading     = errors.New("the node is reloading its data; try again shortly")
	ErrClosed      = errors.New("the node is stopping")
	ErrEnded       = errors.New("the database was replaced by a flush or a reload")
	ErrWouldWait   = errors.New("the call would have to wait")
	ErrTrimmed     = wal.ErrTrimmed
)

// loadingError is an ErrLoading with its own words.
type loadingError string

func (e loadingError) Error() string { return string(e) }
func (loadingError) Unwrap() error   { return ErrLoading }

const (
	// MaxCacheSize is the most that the cache can address.
	MaxCacheSize = 48 << 30
	// MaxFrameSize bounds an encoded frame, and a chunk of a transfer.
	MaxFrameSize = maxEditSize + 16<<20

	maxEditSize = 384 << 20
	// A client waits this long for a reload or a pause before it gets ErrLoading.
	patience = 5 * time.Second
)

// Options configures a Store.
type Options struct {
	Dir            string // empty means memory-only
	FsyncAlways    bool   // otherwise the log is synced every second
	CacheSize      int64
	MaxMemory      int64         // bounds the data, in memory or not; 0 sets no bound
	Policy         Policy        // see AllowEvictions
	LogRetention   int64         // log kept for peers that lack it
	MinFreeDisk    int64         // 0 means a tenth of the disk, at most 512 MiB
	FlushRetention time.Duration // how long a flushed epoch is kept
	AwaitKeep      bool          // there may be streams, so keep all the log until Keep says where they are
	AwaitGuard     bool          // the node may be a DR copy, so recovery writes nothing until WriteOwedGuards
	Log            *slog.Logger

	// InitialFormat is the format of a Store that is new. Zero means the newest.
	InitialFormat Format

	// World replaces the real one in a simulation. The Store then starts no
	// goroutine, and its caller runs Tidy, Sync, StepCheckpoint, StepWipe, StepWarm and StepImages.
	World *World
}

// World is all that storage takes from outside itself.
type World struct {
	FS        vfs.FS
	OpenRows  func(dir string) (kv.Store, error)
	Now       func() time.Time
	Random    func() uint64
	StepBytes int // of rows in one transaction, and of keys in one chunk of a transfer
	Work      int // the cells that one command may look at while other clients wait

	real     bool
	parallel bool // one call may use several goroutines
}

func realWorld() *World {
	return &World{
		FS:        vfs.OS{},
		OpenRows:  func(dir string) (kv.Store, error) { return badgerkv.Open(badgerkv.OS{}, dir, badgerkv.DefaultSizes) },
		Now:       time.Now,
		Random:    rand.Uint64, // ChaCha8, seeded by the system
		StepBytes: rows.MaxBatch,
		Work:      1 << 14,
		real:      true,
		parallel:  true,
	}
}

func (o *Options) durable() bool { return o.Dir != "" }

// Bound is the size of the data at which keys are evicted or writes are refused, or zero if there is none.
func (o *Options) Bound() int64 {
	if o.durable() {
		return o.MaxMemory
	}
	return o.largestWrite()
}

// largestWrite is what an empty node could hold.
func (o *Options) largestWrite() int64 { return min(o.CacheSize, cmp.Or(o.MaxMemory, o.CacheSize)) }

// segmentSize keeps trimming fine enough to honour LogRetention.
func (o *Options) segmentSize() int64 { return min(max(o.LogRetention/8, 256), 16<<20) }

// checkpointEvery is the log after which a checkpoint starts.
func (o *Options) checkpointEvery() int64 { return min(max(o.LogRetention, 1024), 256<<20) }
