package cli

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/urfave/cli/v2"
)

func (p Process) unflushCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:  "unflush",
		usage: "bring back the data that a flush deleted",
		description: "It begins a new epoch from a kept one, and keeps the writes made since. Clients go on throughout.\n" +
			"`sluice node status` lists the kept epochs. Every member must run with --allow-flush.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "epoch", Usage: "the kept epoch to bring back, `N`", DefaultText: "the last"},
			switchFlag("drop-newer", "drop the writes made since, which become a kept epoch themselves"),
			switchFlag("dry-run", "show what would happen, and change nothing"),
			switchFlag("force", "go ahead with a quorum alone; absent members switch when they return"),
			yesFlag(false),
		},
		admin:   true,
		timeout: resetTimeout,
		run:     p.unflush,
	})
}

func (p Process) unflush(c *cli.Context, member *client) error {
	request := []string{"UNFLUSH"}
	if c.IsSet("epoch") {
		if _, err := strconv.ParseUint(c.String("epoch"), 10, 64); err != nil {
			return usagef(c, "--epoch is %q, but must be the number of a kept epoch, as `sluice node status` shows it", c.String("epoch"))
		}
		request = append(request, "EPOCH", c.String("epoch"))
	}
	if c.Bool("drop-newer") {
		request = append(request, "DROPNEWER")
	}
	plan, err := reset[admin.Unflush](c.Context, member, c.Bool("force"), append(request, "DRYRUN")...)
	if err != nil {
		return err
	}
	status, err := member.status(c.Context)
	if err != nil {
		return err
	}
	if !c.IsSet("epoch") { // even with --yes, since the mistake would otherwise look like a success
		explainAlternatives(p.Stderr, status, plan.From)
	}
	if c.Bool("dry-run") {
		return show(c, plan, func(w io.Writer, plan admin.Unflush) {
			explainUnflush(w, status, plan)
			printf(w, "This was a dry run: nothing was changed.\n")
		})
	}
	if err := p.confirmOn(c, member, func(w io.Writer, status admin.Status) error { explainUnflush(w, status, plan); return nil }); err != nil {
		return err
	}

	if !c.IsSet("epoch") { // a flush that comes meanwhile must not change what was agreed to
		request = append(request, "EPOCH", strconv.FormatUint(plan.From.Epoch, 10))
	}
	result, err := reset[admin.Unflush](c.Context, member, c.Bool("force"), request...)
	if err != nil {
		return err
	}
	result.From = plan.From
	return show(c, result, func(w io.Writer, result admin.Unflush) {
		printf(w, "Brought back epoch %d, with %s, and %s the writes made since. ", result.From.Epoch, words.Count(result.From.Keys, "key"),
			either(result.DropNewer, "dropped", "kept"))
		describeSwitch(w, result.Flush, "switches")
	})
}

func explainUnflush(w io.Writer, status admin.Status, plan admin.Unflush) {
	printKeptEpochs(w, status.KeptEpochs)
	printf(w, "\nThis brings back epoch %d of cluster %s, with %s, which was flushed %s.\n",
		plan.From.Epoch, status.ClusterID, words.Count(plan.From.Keys, "key"), words.Ago(plan.From.Flushed, time.Now()))
	if now := words.Count(liveKeys(status), "key"); plan.DropNewer {
		printf(w, "It deletes the data that is there now, %s.\n", now)
		explainUndoing(w, status)
	} else {
		printf(w, "The data that is there now, %s, stays: counters add up, fields and members join, and the later string wins.\n", now)
	}
	for _, m := range status.Members {
		if m.Reachable && !slices.Contains(plan.From.Members, m.Name) {
			printf(w, "%s has not kept that epoch, and will get it from the others.\n", m.Name)
		}
	}
	explainFollowers(w, status, "the unflush")
}

// explainAlternatives names what the user may have meant, when an unflush takes the last kept epoch for want of --epoch.
func explainAlternatives(w io.Writer, status admin.Status, from admin.KeptEpoch) {
	largest := from
	for _, kept := range status.KeptEpochs {
		if kept.Keys > largest.Keys {
			largest = kept
		}
	}
	if largest.Epoch != from.Epoch {
		printf(w, "Epoch %d is the last that is kept, but epoch %d has more: %s. To bring that back, pass --epoch %[2]d.\n",
			from.Epoch, largest.Epoch, words.Count(largest.Keys, "key"))
	}
	if slices.ContainsFunc(status.RecentResets, func(e admin.Event) bool { return e.Action == "flushdb" && e.Time.After(from.Flushed) }) {
		printf(w, "An unflush does not undo the FLUSHDB that came later. A continuous backup can, with `sluice restore --merge --before-flush`.\n")
	}
}

func printKeptEpochs(w io.Writer, all []admin.KeptEpoch) {
	var rows [][]string
	for _, kept := range all {
		rows = append(rows, []string{
			strconv.FormatUint(kept.Epoch, 10), humanize.Comma(kept.Keys), words.Size(kept.Bytes),
			words.Ago(kept.Flushed, time.Now()), kept.Expires.Format("2006-01-02 15:04 MST"), strings.Join(kept.Members, ", "),
		})
	}
	printSection(w, []string{"KEPT EPOCH", "KEYS", "SIZE", "FLUSHED", "UNTIL", "ON"}, rows)
}
