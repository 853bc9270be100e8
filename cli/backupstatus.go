package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/agekey"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

func (p Process) backupStatusCommand() *cli.Command {
	run := func(c *cli.Context, member *client) error {
		switch {
		case !c.Bool("all"):
			return p.backupStep("STATUS", false)(c, member)
		case c.IsSet("tag"):
			return usagef(c, "give --tag or --all, not both")
		}
		all, err := report[admin.Backups](c.Context, member, "BACKUP", "LIST")
		if err != nil {
			return err
		}
		return show(c, all, printBackups)
	}
	return p.onBackup("status", "show how far a backup has come, and why it is stalled if it is", "It needs no quorum.",
		run, switchFlag("all", "list every backup tag"))
}

func printBackup(w io.Writer, b admin.Backup) {
	line := func(label, format string, args ...any) { printf(w, "  %-13s%s\n", label, fmt.Sprintf(format, args...)) }
	printf(w, "Backup %q is %s%s.\n", b.Tag, b.State, either(b.Draining, ", and completes once it has stored what is pending", ""))
	line("destination", "%s%s", b.Dest, either(b.Node == "", "", ", written by "+b.Node))
	line("kind", "%s", either(b.Continuous, fmt.Sprintf("continuous, with a snapshot every %v", words.Span(b.SnapshotIntervalSeconds)), "one-shot"))
	if b.KeepSeconds > 0 {
		line("keeps", "every moment of the last %s", words.Span(b.KeepSeconds))
	}
	if len(b.Recipients) > 0 {
		line("encrypted", "to %s", strings.Join(agekey.Names(b.Recipients), ", "))
	}
	line("started", "%s", b.Started.Format(time.RFC3339))
	if b.Ended != nil {
		line("ended", "%s", b.Ended.Format(time.RFC3339))
	}
	if b.Snapshotting {
		line("snapshot", "under way, %s read", words.Size(b.SnapshotBytes))
	} else if b.LastSnapshot != nil {
		line("snapshot", "%s", b.LastSnapshot.Format(time.RFC3339))
	}
	switch {
	case b.Ended != nil:
		line("restorable", "%s", either(b.Restorable, "yes", "no"))
	case b.Restorable:
		line("restorable", "yes, with every write up to %v ago", words.Span(b.LagSeconds))
	default:
		line("restorable", "not yet")
	}
	if b.LastError != "" {
		line("problem", "%s", b.LastError)
	}
	if b.ExpiryError != "" {
		line("problem", "old files are not being removed: %s", b.ExpiryError)
	}
}

func printBackups(w io.Writer, all admin.Backups) {
	if len(all.Backups) == 0 {
		printf(w, "There are no backups; `sluice backup start` makes one.\n")
		return
	}
	var rows [][]string
	for _, b := range all.Backups {
		rows = append(rows, []string{b.Tag, b.State, either(b.Restorable, "yes", "no"), either(b.Ended == nil, words.Span(b.LagSeconds), "-"), b.Node, b.Dest})
	}
	printTable(w, []string{"TAG", "STATE", "RESTORABLE", "LAG", "NODE", "DESTINATION"}, rows)
	for _, b := range all.Backups {
		if b.LastError != "" {
			printf(w, "\n%s: %s\n", b.Tag, b.LastError)
		}
		if b.ExpiryError != "" {
			printf(w, "\n%s: old files are not being removed: %s\n", b.Tag, b.ExpiryError)
		}
	}
}
