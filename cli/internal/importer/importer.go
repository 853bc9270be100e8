// Package importer copies data into Sluice, with ordinary commands. It has three ways: Run scans a live
// Redis, LoadFile reads an RDB file, and Follow acts as a replica of a live one.
// It may import go-redis, crdt and the packages under internal.
package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/crdt"
)

const (
	keysPerScan = 500
	// MaxListed is how many skipped keys a Result names.
	MaxListed = 1000
)

// Import is one copy.
type Import struct {
	From, To func(db int) *redis.Client // each result is closed after use
	Timeout  time.Duration              // of a silent connection, or of a source that is out of reach
	Only     int                        // the one database to copy, or -1 for all
	Match    string                     // empty means all keys
	DBs      map[int]int64              // the databases that hold keys to copy, with about how many each has
	DryRun   bool
	Partial  bool // go on following a source although something is skipped
	Progress func(stage string, done, total int64, inBytes bool)

	result        Result
	seen          int64
	noFieldExpiry bool // the source lacks the commands for it
}

func (im *Import) wantsDB(db int) bool { return im.Only < 0 || db == im.Only }

// wantsAll reports whether what belongs to no key, such as the functions, is copied.
func (im *Import) wantsAll() bool { return im.Only < 0 && im.Match == "" }

func (im *Import) resetResult() {
	im.result = Result{DryRun: im.DryRun, ByType: map[string]int64{}, SkippedByReason: map[string]int64{}, SkippedKeys: []Skipped{}}
}

// Result is what an import did.
type Result struct {
	DryRun          bool             `json:"dry_run"`
	Keys            int64            `json:"keys"`
	ByType          map[string]int64 `json:"keys_by_type"`
	Expiring        int64            `json:"expiring"`
	Libraries       int              `json:"libraries"`        // of functions
	LibrariesHidden bool             `json:"libraries_hidden"` // the source has refused to list them
	Vanished        int64            `json:"vanished"`         // deleted or expired on the source before they were read
	Expired         int64            `json:"expired"`          // in a file, by the time of the import
	Writes          int64            `json:"writes"`           // that followed the snapshot
	Evicted         int64            `json:"evicted"`          // by the node meanwhile; the caller counts them
	ExpiryHeld      bool             `json:"-"`                // the deadlines could not be released

	Skipped         int64            `json:"skipped"`
	SkippedByReason map[string]int64 `json:"skipped_by_reason"`
	SkippedKeys     []Skipped        `json:"skipped_keys"` // the first MaxListed
}

// Skipped is a key that was not copied.
type Skipped struct {
	DB     int    `json:"db"`
	Key    string `json:"key"` // Go-quoted unless it is printable text
	Reason string `json:"reason"`
}

// SourceError marks a failure on the side of the source.
type SourceError struct{ error }

func (e SourceError) Unwrap() error { return e.error }

// Explained is a failure whose text needs no hint about addresses or passwords.
type Explained string

func (e Explained) Error() string { return string(e) }

// Databases reads the keyspace section of INFO.
func Databases(keyspace map[string]string) map[int]int64 {
	sizes := map[int]int64{}
	for name, figures := range keyspace {
		var db int
		var keys int64
		if _, err := fmt.Sscanf(name+" "+figures, "db%d keys=%d", &db, &keys); err == nil {
			sizes[db] = keys
		}
	}
	return sizes
}

// Run copies each key that is there throughout. After an error, the Result is what had been done.
func (im *Import) Run(ctx context.Context) (Result, error) {
	im.resetResult()
	for _, db := range slices.Sorted(maps.Keys(im.DBs)) {
		d := database{Import: im, db: db, from: im.From(db), to: im.To(min(db, crdt.Databases-1))}
		if err := errors.Join(d.copyAll(ctx), d.from.Close(), d.to.Close()); err != nil {
			return im.result, err
		}
	}
	if !im.wantsAll() {
		return im.result, nil
	}
	d := database{Import: im, from: im.From(0), to: im.To(0)}
	err := errors.Join(d.copyLibraries(ctx), d.from.Close(), d.to.Close())
	return im.result, err
}

func (d database) copyLibraries(ctx context.Context) error {
	libraries, err := d.from.FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
	d.result.LibrariesHidden = redis.HasErrorPrefix(err, "NOPERM")
	if d.result.LibrariesHidden || redis.HasErrorPrefix(err, "unknown command") { // before Redis 7 there are none
		return nil
	} else if err != nil {
		return SourceError{err}
	}
	pipe := d.to.Pipeline()
	for _, library := range libraries {
		pipe.FunctionLoadReplace(ctx, library.Code)
	}
	d.result.Libraries = len(libraries)
	return d.commit(ctx, pipe)
}

func (im *Import) advance(keys int) {
	var total int64
	for _, size := range im.DBs {
		total += size
	}
	im.seen += int64(keys)
	if im.Match != "" {
		total = 0 // how many match is unknown
	}
	im.Progress("copying keys", im.seen, total, false)
}

func (im *Import) skip(db int, name, reason string) {
	r := &im.result
	r.Skipped++
	r.SkippedByReason[reason]++
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		name = strconv.Quote(name)
	}
	if len(r.SkippedKeys) < MaxListed {
		r.SkippedKeys = append(r.SkippedKeys, Skipped{db, name, reason})
	}
}

func (im *Import) count(kind string, expires bool) {
	im.result.Keys++
	im.result.ByType[kind]++
	if expires {
		im.result.Expiring++
	}
}
