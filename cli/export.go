package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/rdb"
	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

func (p Process) exportCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:  "export",
		usage: "write the data as an RDB file that Redis and Valkey load",
		description: "The file holds every database and the functions as one node had them at one instant. Writes go on meanwhile.\n" +
			"It fails rather than leave anything out, and the file gets its name only once it is whole.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "to", Usage: "`FILE` to write"},
			&cli.StringFlag{Name: "for", Usage: "`SERVER` that will load it, if that matters: redis-7.0, redis-7.4 or valkey-9"},
			switchFlag("skip-jylis", "leave out the keys of Jylis's types"),
			switchFlag("drop-field-expiry", "write fields without their expiry, for an older server"),
			yesFlag(false),
		},
		admin:   true,
		timeout: time.Minute,
		run:     p.runExport,
	})
}

func (p Process) runExport(c *cli.Context, member *client) error {
	path := c.String("to")
	request := admin.ExportRequest{Format: c.String("for"), SkipJylis: c.Bool("skip-jylis"), DropFieldExpiry: c.Bool("drop-field-expiry")}
	switch {
	case path == "" || path == "-":
		return usagef(c, "name the file to write with --to dump.rdb")
	case !rdb.Format(request.Format).Known():
		return usagef(c, "--for is %q, but must be %s, %s or %s; without it, the file suits Redis 7.0 and later, and every Valkey", request.Format, rdb.Redis70, rdb.Redis74, rdb.Valkey9)
	case request.DropFieldExpiry && rdb.Format(request.Format).HasFieldExpiry():
		return usagef(c, "--for %s keeps the expiry of fields, and --drop-field-expiry drops it; give only one", request.Format)
	}
	if err := p.confirmExport(c, path); err != nil {
		return err
	}
	if _, err := member.call(c.Context, "SYSTEM", "SYNC"); isRefusal(err, admin.Unavailable) {
		printf(p.Stderr, "The file may lack the latest writes of some members: %v\n", err)
	} else if err != nil {
		return err
	}
	// The client stays open at an interruption, so that the node can be told to let go of its snapshot.
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var result admin.Export
	err := writeWhole(path, func(file io.Writer) (err error) {
		result, err = p.fetchExport(ctx, member, request, file)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\nNothing was written to %s", causeOf(ctx, err), path)
	}
	return show(c, result, describeExport)
}

func isRefusal(err error, code admin.Code) bool {
	refusal, ok := errors.AsType[*admin.Error](err)
	return ok && refusal.Code == code
}

// confirmExport asks only if a file would be replaced.
func (p Process) confirmExport(c *cli.Context, path string) error {
	old, err := os.Lstat(path)
	if err != nil {
		return nil // any other cause than its absence shows when the file is made
	}
	if !old.Mode().IsRegular() {
		return usagef(c, "--to %s is there already, and is not a plain file; name another", path)
	}
	return p.confirm(c, func(w io.Writer) error {
		printf(w, "This replaces the file %s.\n", path)
		return nil
	})
}

// writeWhole gives a file its name only once all of it is on disk.
func writeWhole(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	err = write(file)
	if err == nil {
		err = file.Sync()
	}
	err = cmp.Or(err, file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return vfs.OS{}.SyncDir(dir)
}

func (p Process) fetchExport(ctx context.Context, member *client, request admin.ExportRequest, file io.Writer) (admin.Export, error) {
	id, err := operate[string](ctx, member, "EXPORT", "BEGIN", request)
	if err != nil {
		return admin.Export{}, err
	}
	bar := p.progress()
	defer bar.clear()
	var size int64
	for more := true; more && err == nil; {
		var piece string
		piece, err = member.call(ctx, "SYSTEM", "EXPORT", "NEXT", id)
		if err == nil {
			_, err = io.WriteString(file, piece)
		}
		size, more = size+int64(len(piece)), piece != ""
		bar.show("exporting", size, 0, true)
	}
	result, endErr := operate[admin.Export](context.WithoutCancel(ctx), member, "EXPORT", "END", id)
	result.Bytes = size
	return result, cmp.Or(err, endErr)
}

func describeExport(w io.Writer, r admin.Export) {
	printf(w, "Exported %s and %d %s of functions, as of %s, in %s.\n", words.Count(r.Keys, "key"), r.Libraries,
		either(r.Libraries == 1, "library", "libraries"), time.UnixMilli(r.UnixMs).UTC().Format(time.RFC3339), humanize.IBytes(uint64(r.Bytes)))
	if r.SkippedJylis > 0 {
		printf(w, "Left out %s of Jylis's types.\n", words.Count(r.SkippedJylis, "key"))
	}
	if r.DroppedFieldExpiry > 0 {
		printf(w, "Dropped the expiry of fields in %s.\n", words.Count(r.DroppedFieldExpiry, "key"))
	}
}
