package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

// archiveCommands are the backup commands that need no cluster.
func (p Process) archiveCommands() []*cli.Command {
	return []*cli.Command{
		p.onArchive("describe", "show which moments a backup can restore", p.describeArchive),
		p.onArchive("verify", "read every byte of a backup, and name its bad files", p.verifyArchive, identityFlag(),
			switchFlag("checksums-only", "check encrypted files without their identity, by their checksums")),
		p.onArchive("expire", "remove the files that only earlier moments need", p.expireArchive,
			&cli.StringFlag{Name: "before", Usage: "keep every moment from this `TIME` on, and always the newest"}, yesFlag(false)),
		p.onArchive("delete", "remove all the files of a backup", p.deleteArchive, yesFlag(false)),
	}
}

// archiveAction clears the progress line before it prints.
type archiveAction func(*cli.Context, archive.Location, *progress) error

func (p Process) onArchive(name, usage string, run archiveAction, flags ...cli.Flag) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, Description: "It needs no cluster, and reads the backup where it runs.",
		Flags: append(append(locationFlags("dest"), flags...), jsonFlag()),
		Action: func(c *cli.Context) error {
			bar := p.progress()
			defer bar.clear()
			location, err := p.location(c, "dest", bar)
			if err != nil {
				return err
			}
			return run(c, location, bar)
		},
	}
}

func locationFlags(name string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: name, Usage: "`URL` of the backup: file:///PATH or s3://BUCKET/PREFIX"},
		&cli.StringFlag{Name: "cluster", Usage: "use only the files of the cluster with this `ID`"},
	}
}

func (Process) location(c *cli.Context, flag string, bar *progress) (archive.Location, error) {
	if c.String(flag) == "" {
		return archive.Location{}, usagef(c, "--%s is needed: the backup's URL, such as file:///var/backups/sluice", flag)
	}
	if c.IsSet("cluster") && c.String("cluster") == "" { // from an unset shell variable; it must not mean all
		return archive.Location{}, usagef(c, "--cluster is empty; give an id that `sluice backup describe` lists")
	}
	store, err := blob.Open(c.String(flag), blob.Options{})
	if err != nil {
		return archive.Location{}, usagef(c, "--%s: %v", flag, err)
	}
	keys, err := identities(c)
	return archive.Location{Store: store, Cluster: c.String("cluster"), Progress: bar.show, Identities: keys}, err
}

func timeFlag(c *cli.Context, flag string) (time.Time, error) {
	// RFC 3339 allows lower case, and the space that `date --rfc-3339` prints.
	t, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(c.String(flag)), " ", "T", 1))
	if err != nil {
		return t, usagef(c, "--%s is %q, but must be an RFC 3339 time with its zone, such as 2026-01-31T09:30:00Z", flag, c.String(flag))
	}
	return t, nil
}

func (Process) describeArchive(c *cli.Context, location archive.Location, bar *progress) error {
	a, err := location.Describe(c.Context)
	bar.clear()
	if err != nil {
		return err
	}
	if a.Files == 0 {
		return location.ErrEmpty()
	}
	return show(c, a, printArchive)
}

func (Process) verifyArchive(c *cli.Context, location archive.Location, bar *progress) error {
	verify := location.Verify
	if c.Bool("checksums-only") {
		verify = location.VerifyChecksums
	}
	a, err := verify(c.Context)
	bar.clear()
	if errors.Is(err, archive.ErrNoIdentity) {
		return fmt.Errorf("%w, or --checksums-only to check what can be checked without it", err)
	}
	if err != nil {
		return err
	}
	err = show(c, a, func(w io.Writer, a admin.Archive) {
		printUnfinished(w, a)
		printBadFiles(w, a)
		if len(a.BadFiles) == 0 {
			printf(w, "Read %s, %s, and found no fault. %s\n", words.Count(a.Files, "file"), words.Size(a.Bytes), restorableRange(a.RestorableFrom, a.RestorableTo))
		}
		if a.Encrypted && c.Bool("checksums-only") {
			printf(w, "Encrypted files were checked by their checksums, which does not show that an identity opens them.\n")
		}
	})
	if err == nil && len(a.BadFiles) > 0 {
		return fmt.Errorf("the backup has %s, the first being %s; replace from a copy what you can, and take a new snapshot", words.Count(len(a.BadFiles), "bad file"), a.BadFiles[0].Name)
	}
	return err
}

func (p Process) expireArchive(c *cli.Context, location archive.Location, bar *progress) error {
	before, err := timeFlag(c, "before")
	if err != nil {
		return err
	}
	removal, err := location.PlanExpiry(c.Context, before, time.Now())
	if err != nil {
		return err
	}
	return p.removeFiles(c, location, removal, bar)
}

func (p Process) deleteArchive(c *cli.Context, location archive.Location, bar *progress) error {
	removal, err := planDelete(c.Context, location)
	if err != nil {
		return err
	}
	if removal.Files == 0 { // no failure, since a delete may be repeated, but the URL may be wrong
		bar.clear()
		printf(p.Stderr, "Warning: %v\n", location.ErrEmpty())
	}
	return p.removeFiles(c, location, removal, bar)
}

// planDelete gives a backup that has only just been ended the time to say so.
func planDelete(ctx context.Context, location archive.Location) (*archive.Removal, error) {
	deadline := time.Now().Add(2 * archive.LeaseRenewal)
	for {
		removal, err := location.PlanDelete(ctx, time.Now())
		if !errors.Is(err, archive.ErrRunning) || time.Now().After(deadline) || !concurrent.Sleep(ctx, 2*backupPoll) {
			return removal, err
		}
	}
}

func (p Process) removeFiles(c *cli.Context, location archive.Location, r *archive.Removal, bar *progress) error {
	what := fmt.Sprintf("%s (%s, %s) from %s", words.Count(r.Files, "file"), words.Count(r.Snapshots, "snapshot"), words.Size(r.Bytes), location.Store)
	left := restorableRange(r.RestorableFrom, r.RestorableTo)
	if location.Cluster != "" {
		left = "Of cluster " + location.Cluster + ": " + left
	}
	bar.clear()
	if r.Files > 0 {
		err := p.confirm(c, func(w io.Writer) error {
			printf(w, "This removes %s, the backup of cluster %s. It cannot be undone.\nAfterwards: %s\n", what, strings.Join(r.Clusters(), " and of cluster "), left)
			return nil
		})
		if err != nil {
			return err
		}
	}
	err := r.Run(c.Context)
	bar.clear()
	if err != nil {
		return fmt.Errorf("%w; run the command again to remove the rest", err)
	}
	return show(c, r.Removal, func(w io.Writer, _ admin.Removal) { printf(w, "Removed %s.\n%s\n", what, left) })
}
