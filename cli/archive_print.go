package cli

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

func restorableRange(from, to *time.Time) string {
	if from == nil {
		return "Nothing can be restored."
	}
	return "Restorable from " + archive.FormatTime(*from) + " to " + archive.FormatTime(*to)
}

func printArchive(w io.Writer, a admin.Archive) {
	at := archive.FormatTime
	printf(w, "%s holds %s, %s, of which the log is %s.\n%s\n",
		a.URL, words.Count(a.Files, "file"), words.Size(a.Bytes), words.Size(a.LogBytes), restorableRange(a.RestorableFrom, a.RestorableTo))
	for _, gap := range a.Gaps {
		printf(w, "  but not between %s and %s\n", at(gap.From), at(gap.To))
	}
	if a.PartialTo != nil {
		printf(w, "It has writes up to %s, but may lack those made on %s. Restore to them with --partial, or with no --time.\n",
			at(*a.PartialTo), cmp.Or(strings.Join(a.Missing, ", "), "some members"))
	}
	printEncryption(w, a)
	var ranges, snapshots [][]string
	for _, r := range a.Ranges {
		ranges = append(ranges, []string{r.ClusterID, at(r.From), at(r.To)})
	}
	if len(ranges) > 1 {
		printf(w, "\n")
		printTable(w, []string{"CLUSTER", "FROM", "TO"}, ranges)
	}
	for _, s := range a.Snapshots {
		snapshots = append(snapshots, []string{s.Taken.Format(time.RFC3339), at(s.Time), words.Size(s.Bytes), s.Tag, s.ClusterID})
	}
	if len(snapshots) > 0 {
		printf(w, "\n")
		printTable(w, []string{"SNAPSHOT TAKEN", "LAST WRITE", "SIZE", "TAG", "CLUSTER"}, snapshots)
	}
	for _, s := range a.Snapshots {
		if len(s.Missing) > 0 {
			printf(w, "The snapshot of %s was taken without %s.\n", s.Taken.Format(time.RFC3339), strings.Join(s.Missing, ", "))
		}
	}
	printUnfinished(w, a)
	if len(a.Flushes)+len(a.BadFiles) > 0 {
		printf(w, "\n")
	}
	for _, f := range a.Flushes {
		printf(w, "%s at %s, which began epoch %d", either(f.KeptData, "Merge", "Flush"), at(f.Time), f.Epoch)
		if len(f.Missing) > 0 {
			printf(w, ", without the last writes of %s", strings.Join(f.Missing, ", "))
		}
		if f.Before != nil {
			printf(w, "; --before-flush %d restores the moment just before it: --time %s\n", f.Epoch-1, at(*f.Before))
		} else {
			printf(w, "; the data before it is not in this backup\n")
		}
	}
	printBadFiles(w, a)
}

// printEncryption goes through the snapshots only if they differ in their recipients.
func printEncryption(w io.Writer, a admin.Archive) {
	if !a.Encrypted {
		return
	}
	printf(w, "%s encrypted to %s, and need --identity to be restored.\n",
		either(a.PartlyPlain, "Some of its files are NOT encrypted. The others are", "Its files are"), strings.Join(a.Recipients, ", "))
	differs := func(s admin.Snapshot) bool { return len(s.Recipients) != len(a.Recipients) }
	if !slices.ContainsFunc(a.Snapshots, differs) {
		return
	}
	for _, s := range a.Snapshots {
		printf(w, "  the snapshot of %s: %s\n", s.Taken.Format(time.RFC3339), cmp.Or(strings.Join(s.Recipients, ", "), "not encrypted"))
	}
}

func printUnfinished(w io.Writer, a admin.Archive) {
	if a.Unfinished > 0 {
		printf(w, "Not usable: %s with no manifest, being written or abandoned.\n", words.Count(a.Unfinished, "snapshot"))
	}
}

func printBadFiles(w io.Writer, a admin.Archive) {
	for _, bad := range a.BadFiles {
		printf(w, "%s %s\n", bad.Name, bad.Problem)
	}
}
