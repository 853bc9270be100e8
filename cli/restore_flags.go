package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/archive/loader"
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/urfave/cli/v2"
)

// optionalValue is a flag that may be given with or without a value; see joinOptionalValue.
type optionalValue struct{ text string }

func (v *optionalValue) Set(text string) error { v.text = text; return nil }
func (v *optionalValue) String() string        { return v.text }

// IsBoolFlag makes the flag package set it to "true" if it stands alone.
func (*optionalValue) IsBoolFlag() bool { return true }

// readFlags fills in the request, and returns the moment if one is named.
func (r *restoration) readFlags(c *cli.Context, location archive.Location) (at *time.Time, err error) {
	if err := r.readScope(c); err != nil {
		return nil, err
	}
	switch {
	case c.IsSet("time") && c.IsSet("before-flush"):
		return nil, usagef(c, "--time and --before-flush each name the moment; give one of them")
	case c.IsSet("time"):
		at = new(time.Time)
		*at, err = timeFlag(c, "time")
	case c.IsSet("before-flush"):
		at, err = r.findFlush(c, location)
	}
	if err != nil {
		return nil, err
	}
	r.Request.Match = !r.Request.Merge && (r.Pattern != nil || r.Database != nil)
	r.Request.Command = r.command(location, at)
	return at, nil
}

func (r *restoration) readScope(c *cli.Context) error {
	r.Request.Flush, r.Request.Merge = c.Bool("flush"), c.Bool("merge")
	for _, other := range []string{"merge", "match", "database"} {
		if r.Request.Flush && c.IsSet(other) && (other != "merge" || r.Request.Merge) {
			return usagef(c, "--flush deletes all keys and --%s keeps the others; give one of them", other)
		}
	}
	if c.IsSet("match") {
		r.Pattern = []byte(c.String("match"))
		if len(r.Pattern) == 0 || len(r.Pattern) > glob.MaxPattern {
			return usagef(c, "--match needs a pattern of 1 to %d bytes, such as 'user:*'", glob.MaxPattern)
		}
	}
	if !c.IsSet("database") {
		return nil
	}
	r.Database = new(int)
	return setting{name: "database", value: number(r.Database, 0, crdt.Databases-1)}.fromFlag(c)
}

// findFlush also keeps the undoing of a FLUSHDB to its database, unless all the data is to be replaced.
func (r *restoration) findFlush(c *cli.Context, location archive.Location) (*time.Time, error) {
	var epoch *uint64
	if text := c.String("before-flush"); text != "true" {
		number, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return nil, usagef(c, "--before-flush is %q, but must stand alone, or be the number of the epoch that was flushed", text)
		}
		epoch = &number
	}
	past, err := operate[admin.PastFlushes](c.Context, r.member, restoreSubject, "FLUSHES", struct{}{})
	if err != nil {
		return nil, err
	}
	flush, err := loader.FindFlush(c.Context, location, past, epoch, r.Database)
	r.undoes = fmt.Sprintf(", just before the flush of epoch %d", flush.Epoch)
	if flush.DB != nil {
		r.undoes = fmt.Sprintf(", just before the FLUSHDB of database %d", *flush.DB)
		if r.Request.Merge || r.Pattern != nil {
			r.Database = flush.DB
		}
	}
	return &flush.Before, err
}

// command spells the flags that tell a repeat from another restore. --identity is not among them, since the key may lie elsewhere next time.
func (r *restoration) command(location archive.Location, at *time.Time) string {
	flags := []string{"--from", words.Shell(location.Store.String())}
	if r.Pattern != nil {
		flags = append(flags, "--match", words.Shell(string(r.Pattern)))
	}
	if r.Request.Flush || r.Request.Merge {
		flags = append(flags, either(r.Request.Flush, "--flush", "--merge"))
	}
	if r.Database != nil {
		flags = append(flags, "--database", strconv.Itoa(*r.Database))
	}
	if location.Cluster != "" {
		flags = append(flags, "--cluster", words.Shell(location.Cluster))
	}
	if at != nil {
		flags = append(flags, "--time", archive.FormatTime(*at))
	}
	return strings.Join(flags, " ")
}
