package cli

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/archive"
	"github.com/sluicedb/sluice/archive/loader"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

const restoreSubject = "RESTORE"

func (p Process) restoreCommand() *cli.Command {
	toggle := func(name, usage string) cli.Flag {
		return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
	}
	return p.remote(remoteCommand{
		name:  "restore",
		usage: "load a backup into a cluster",
		description: "The backup is read where this command runs, and checked before anything changes.\n" +
			"The cluster must be empty, unless --flush or --match is given. If a restore is interrupted, run it again.",
		flags: append(locationFlags("from"),
			&cli.StringFlag{Name: "time", Usage: "RFC 3339 `TIME` to restore to", DefaultText: "all that the backup holds"},
			identityFlag(),
			toggle("flush", "delete all the cluster's data first; needs --allow-flush on every member"),
			&cli.StringFlag{Name: "match", Usage: "make the keys that match `PATTERN` the backup's, and leave the others"},
			toggle("dry-run", "check the backup and the cluster, and change nothing"),
			toggle("partial", "allow a --time for which some members' writes may be missing"),
			&cli.StringFlag{Name: "scratch-dir", Usage: "`DIR` on a disk, in which to rebuild the data", DefaultText: "$TMPDIR"},
			toggle("abandon", "give up an interrupted restore, and leave the keys as they are"),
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
}

func (p Process) restore(c *cli.Context, r *restoration) error {
	location, err := p.location(c, "from", r.bar)
	if err != nil {
		return err
	}
	at, err := r.readFlags(c, location)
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
	printf(p.Stderr, "Using %s.\n", whoseBackup(plan, point.ClusterID))
	for _, warning := range point.Warnings {
		printf(p.Stderr, "%s\n", warning)
	}
	if len(plan.Unreachable) > 0 {
		printf(p.Stderr, "Writes that only %s holds will stay, since it is unreachable.\n", strings.Join(plan.Unreachable, " or "))
	}
	if !r.DryRun && (r.Request.Flush || r.Request.Match) {
		if err := p.confirm(c, func(w io.Writer) error { r.explain(w, plan, point); return nil }); err != nil {
			return err
		}
	}
	ctx, stop := interruptible(c.Context, r.member)
	defer stop()
	result, err := loader.Restore(ctx, restoreCalls{r.member}, point, r.Options)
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

// readFlags fills in the request, and returns --time if it is given.
func (r *restoration) readFlags(c *cli.Context, location archive.Location) (at *time.Time, err error) {
	r.Request.Flush, r.Request.Match, r.Pattern = c.Bool("flush"), c.IsSet("match"), []byte(c.String("match"))
	flags := []string{"--from", words.Shell(location.Store.String())}
	switch {
	case r.Request.Flush && r.Request.Match:
		return nil, usagef(c, "--flush deletes all keys and --match keeps the others; give one of them")
	case r.Request.Match && (len(r.Pattern) == 0 || len(r.Pattern) > glob.MaxPattern):
		return nil, usagef(c, "--match needs a pattern of 1 to %d bytes, such as 'user:*'", glob.MaxPattern)
	case r.Request.Match:
		flags = append(flags, "--match", words.Shell(string(r.Pattern)))
	case r.Request.Flush:
		flags = append(flags, "--flush")
	}
	if location.Cluster != "" {
		flags = append(flags, "--cluster", words.Shell(location.Cluster))
	}
	if c.IsSet("time") {
		t, err := timeFlag(c, "time")
		if err != nil {
			return nil, err
		}
		at, flags = &t, append(flags, "--time", archive.FormatTime(t))
	}
	// These flags tell a repeat from another restore. --identity is not among them, since the key may lie elsewhere next time.
	r.Request.Command = strings.Join(flags, " ")
	return at, nil
}

func (r *restoration) explain(w io.Writer, plan admin.RestorePlan, point *archive.Point) {
	at := archive.FormatTime(point.Time)
	if r.Request.Flush {
		printf(w, "This deletes all data of cluster %s, now %s, and then restores the backup of cluster %s as of %s.\n",
			plan.ClusterID, words.Count(plan.Keys, "key"), point.ClusterID, at)
		return
	}
	printf(w, "This replaces the keys of cluster %s that match %q, in all databases and types, with those in the backup of cluster %s as of %s.\n"+
		"Keys that match and that the backup lacks are removed. Other keys are not touched.\n", plan.ClusterID, r.Pattern, point.ClusterID, at)
}

func (r *restoration) describe(w io.Writer, result admin.Restored) {
	printf(w, "%s %s as of %s", either(result.DryRun, "Would restore", "Restored"), words.Count(result.Keys, "key"), archive.FormatTime(result.Time))
	if r.Request.Match {
		printf(w, ", and %s %s that the backup lacks", either(result.DryRun, "remove", "removed"), words.Count(result.Removed, "matching key"))
	}
	if r.Request.Flush {
		printf(w, ", after a flush")
	}
	printf(w, ".%s\n", either(result.DryRun, " The files that it needs are sound. Nothing was changed.", ""))
	if len(result.Unreachable) > 0 {
		printf(w, "Not confirmed by %s. A member gets the data when it returns.\n", strings.Join(result.Unreachable, ", "))
	}
}

func (p Process) abandonRestore(c *cli.Context, member *client) error {
	for _, flag := range []string{"from", "cluster", "identity", "time", "flush", "match", "dry-run", "partial"} {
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
