package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/archive/loader"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

const restoreSubject = "RESTORE"

func (p Process) restoreCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:  "restore",
		usage: "load a backup into a cluster",
		description: "The backup is read where this command runs, and checked before anything changes.\n" +
			"The cluster must be empty, unless --flush, --merge, --match or --database is given. If a restore is interrupted, run it again.",
		flags: append(locationFlags("from"),
			&cli.StringFlag{Name: "time", Usage: "RFC 3339 `TIME` to restore to", DefaultText: "all that the backup holds"},
			identityFlag(),
			&cli.GenericFlag{Name: "before-flush", Value: new(optionalValue), DefaultText: "the last flush or FLUSHDB",
				Usage: "restore to just before a flush; the one that ended epoch `N`, if it is given"},
			switchFlag("flush", "replace all the cluster's data, in one step; needs --allow-flush on every member"),
			switchFlag("merge", "bring the moment back, and keep what has been written since"),
			&cli.StringFlag{Name: "database", Usage: "restore only the database with this number, `N`"},
			&cli.StringFlag{Name: "match", Usage: "make the keys that match `PATTERN` the backup's, and leave the others"},
			switchFlag("dry-run", "check the backup and the cluster, and change nothing"),
			switchFlag("partial", "allow a --time for which some members' writes may be missing"),
			&cli.StringFlag{Name: "scratch-dir", Usage: "`DIR` on a disk, in which to rebuild the data, if it is written key by key", DefaultText: "$TMPDIR"},
			switchFlag("abandon", "give up an interrupted restore, and leave the keys as they are"),
			yesFlag(false),
		),
		admin:   true,
		timeout: 2 * time.Minute,
		run: func(c *cli.Context, member *client) error {
			if c.Bool("abandon") {
				return p.abandonRestore(c, member)
			}
			r := restoration{member: member, bar: p.progress()}
			r.DryRun, r.ScratchDir = c.Bool("dry-run"), c.String("scratch-dir")
			r.Progress = func(stage string, done, total int64) { r.bar.show(stage, done, total, false) }
			defer r.bar.clear()
			return p.restore(c, &r)
		},
	})
}

// restoration is one run of the command.
type restoration struct {
	loader.Options
	member *client
	bar    *progress
	undoes string // what --before-flush has found, in words
}

func (p Process) restore(c *cli.Context, r *restoration) error {
	location, err := p.location(c, "from", r.bar)
	if err != nil {
		return err
	}
	at, err := r.readFlags(c, location)
	r.bar.clear()
	if err != nil {
		return err
	}
	plan, err := operate[admin.RestorePlan](c.Context, r.member, restoreSubject, "PLAN", r.Request)
	if err != nil {
		return err
	}
	if plan.Resumes != nil {
		location.Cluster, at = plan.Resumes.ClusterID, &plan.Resumes.Time
		printf(p.Stderr, "This repeats an unfinished restore, and goes to the same moment. To give that up, run `sluice restore --abandon`.\n")
	}
	point, err := loader.FindPoint(c.Context, location, plan, at, c.Bool("partial") || plan.Resumes != nil)
	r.bar.clear()
	if err != nil {
		return err
	}
	printf(p.Stderr, "Using %s.\n", whoseBackup(plan, point.ClusterID)+r.undoes)
	for _, warning := range point.Warnings {
		printf(p.Stderr, "%s\n", warning)
	}
	if len(plan.Unreachable) > 0 {
		printf(p.Stderr, "Writes that only %s holds will stay, since it is unreachable.\n", strings.Join(plan.Unreachable, " or "))
	}
	if !r.DryRun && (r.Request.Flush || r.Request.Match || r.Request.Merge) {
		if err := p.confirmOn(c, r.member, func(w io.Writer, status admin.Status) error { r.explain(w, status, point); return nil }); err != nil {
			return err
		}
	}
	ctx, stop := interruptible(c.Context, r.member)
	defer stop()
	result, err := loader.Restore(ctx, restoreCalls{r.member}, plan, point, r.Options)
	r.bar.clear()
	if err != nil {
		return err
	}
	return show(c, result, r.describe)
}

// whoseBackup names the cluster that a backup is of, as seen from the one that it is restored into.
func whoseBackup(plan admin.RestorePlan, id string) string {
	switch {
	case id == plan.ClusterID:
		return "this cluster's own backup"
	case slices.Contains(plan.Ancestors, id):
		return "this cluster's own backup, from when its id was " + id
	}
	return "the backup of ANOTHER cluster, " + id
}

func (r *restoration) explain(w io.Writer, status admin.Status, point *archive.Point) {
	moment := fmt.Sprintf("the backup of cluster %s as of %s", point.ClusterID, archive.FormatTime(point.Time))
	switch {
	case r.Request.Flush:
		printf(w, "This deletes all data of cluster %s, now %s, and puts %s in its place.\n", status.ClusterID, words.Count(liveKeys(status), "key"), moment)
		explainUndoing(w, status)
	case r.Request.Merge:
		printf(w, "This brings back into cluster %s %s in %s.\nWhat has been deleted since comes back, and what has been written since stays.\n",
			status.ClusterID, r.scope(), moment)
	default:
		printf(w, "This replaces %s of cluster %s, in all types, with those in %s.\n"+
			"Such keys that the backup lacks are removed. Other keys are not touched.\n", r.scope(), status.ClusterID, moment)
	}
	explainFollowers(w, status, "the restore")
}

// scope words which keys are restored.
func (r *restoration) scope() string {
	scope := "the keys"
	if r.Pattern != nil {
		scope += fmt.Sprintf(" that match %q", r.Pattern)
	}
	if r.Database != nil {
		return scope + fmt.Sprintf(" in database %d", *r.Database)
	}
	return scope + " in all databases"
}

func (r *restoration) describe(w io.Writer, result admin.Restored) {
	printf(w, "%s %s as of %s", either(result.DryRun, "Would restore", "Restored"), words.Count(result.Keys, "key"), archive.FormatTime(result.Time))
	if r.Request.Match {
		printf(w, ", and %s %s that the backup lacks", either(result.DryRun, "remove", "removed"), words.Count(result.Removed, "matching key"))
	}
	if r.Request.Flush {
		printf(w, ", after a flush")
	} else if r.Request.Merge {
		printf(w, ", beside what was written since")
	}
	printf(w, ".%s\n", either(result.DryRun, " The files that it needs are sound. Nothing was changed.", ""))
	if len(result.Unreachable) > 0 {
		printf(w, "Not confirmed by %s. A member gets the data when it returns.\n", strings.Join(result.Unreachable, ", "))
	}
}

func (p Process) abandonRestore(c *cli.Context, member *client) error {
	for _, flag := range []string{"from", "cluster", "identity", "time", "before-flush", "flush", "merge", "match", "database", "dry-run", "partial"} {
		if c.IsSet(flag) {
			return usagef(c, "--abandon restores nothing, so it does not go with --%s", flag)
		}
	}
	err := p.confirmOn(c, member, func(w io.Writer, _ admin.Status) error {
		printf(w, "This stops the unfinished restore. The keys stay as they are, some restored and some not.\n")
		return nil
	})
	if err != nil {
		return err
	}
	given, err := operate[admin.RestoreRequest](c.Context, member, restoreSubject, "ABANDON", struct{}{})
	if err != nil {
		return err
	}
	return show(c, given, func(w io.Writer, given admin.RestoreRequest) {
		printf(w, "Gave up `sluice restore %s`.\n", given.Command)
	})
}
