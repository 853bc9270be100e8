package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
)

// Point is a moment that a destination has the files for.
type Point struct {
	admin.Moment
	Partial  bool     // some members' writes up to the moment may be lacking
	Warnings []string // each a sentence

	catalog *catalog
	chain   *chain
	at      crdt.Time
}

// FormatTime writes a time so that --time reads it back exactly.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func stamp(t crdt.Time) string { return FormatTime(t.Wall()) }

// timeOf is crdt.TimeOf for any time that a user may type.
func timeOf(t time.Time) crdt.Time {
	if limit := crdt.Time(1 << 63); t.After(limit.Wall()) {
		return limit
	}
	return crdt.TimeOf(t)
}

// Find chooses the files for a moment or, if at is nil, for all that the newest
// chain holds. If partial is set, the moment may lie past the restorable range.
func (l Location) Find(ctx context.Context, at *time.Time, partial bool) (*Point, error) {
	c, err := l.open(ctx)
	if err != nil {
		return nil, err
	}
	if len(c.chains) == 0 {
		return nil, c.errNothing()
	}
	p := &Point{catalog: c}
	if at == nil {
		p.chain = c.newest("")
		p.at, err = p.chain.latest, c.checkNewest(p.chain)
	} else {
		p.at = timeOf(*at)
		p.chain, err = c.chainAt(p.at, partial)
	}
	if err != nil {
		return nil, err
	}
	ch := p.chain
	p.Moment, p.Partial = admin.Moment{ClusterID: ch.cluster, Time: p.at.Wall()}, p.at > ch.to
	if p.Partial {
		p.Warnings = append(p.Warnings, fmt.Sprintf("Writes made on %s after %s may be missing.", ch.laggards(), stamp(ch.to)))
	} else if ch.kind == manifestFile && len(ch.header.Missing) > 0 && ch.complete < p.at {
		p.Partial = true
		p.Warnings = append(p.Warnings, "The latest writes made on "+strings.Join(ch.header.Missing, ", ")+" may be missing: it did not answer when the snapshot was taken.")
	}
	if at == nil && ch.kind == flushFile {
		if before := c.describeFlush(ch.base).Before; before != nil {
			p.Warnings = append(p.Warnings, fmt.Sprintf("This is the data after a flush. For the data just before it, pass --before-flush %d, which is --time %s.", ch.epoch-1, FormatTime(*before)))
		}
	}
	for _, b := range c.bases {
		if b.kind == flushFile && b.cluster == ch.cluster && b.epoch == ch.epoch+1 && len(b.header.Missing) > 0 && p.at > ch.markedBefore(b.time-1) {
			p.Partial = true
			p.Warnings = append(p.Warnings, "The last writes made on "+strings.Join(b.header.Missing, ", ")+" before the flush may be missing.")
		}
	}
	if end := c.epochStart(ch.cluster, ch.epoch+1); at == nil && end != 0 {
		p.Warnings = append(p.Warnings, "The cluster's data changed as a whole at "+stamp(end)+", and the backup has yet to store a snapshot of that.")
	}
	if len(c.faults) > 0 {
		p.Warnings = append(p.Warnings, "This moment does not need them, but the backup has bad files: "+c.listFaults(0)+".")
	}
	return p, nil
}

func (ch *chain) laggards() string {
	if len(ch.missing) == 0 {
		return "some members"
	}
	return strings.Join(ch.missing, ", ")
}

func (c *catalog) errNothing() error {
	switch {
	case len(c.faults) > 0:
		return fmt.Errorf("nothing at %s can be restored: %s", c.Store, c.listFaults(0))
	case len(c.unfinished) > 0:
		return fmt.Errorf("nothing at %s can be restored: %s is missing, or its snapshot is still being written",
			c.Store, c.unfinished[len(c.unfinished)-1][0].sibling(manifestFile, 0))
	}
	return c.ErrEmpty()
}

// ErrEmpty words the failure of a command that finds no file.
func (l Location) ErrEmpty() error {
	if l.Cluster != "" {
		return fmt.Errorf("there is no backup of cluster %q at %s; `sluice backup describe` lists the clusters", l.Cluster, l.Store)
	}
	return fmt.Errorf("there is no backup at %s; check the URL, which is read on this machine", l.Store)
}

// listFaults words the first few that bear on moments from since on.
func (c *catalog) listFaults(since crdt.Time) string {
	const most = 5
	var lines []string
	for _, f := range c.faults {
		if f.until >= since {
			lines = append(lines, f.Error())
		}
	}
	if len(lines) > most {
		lines = append(lines[:most], "and more, which `sluice backup verify` lists")
	}
	return strings.Join(lines, "; ")
}

// checkNewest refuses to pass off older data as the newest.
func (c *catalog) checkNewest(ch *chain) error {
	if faults := c.listFaults(ch.age() + 1); faults != "" {
		return fmt.Errorf("the newest data cannot be restored: %s. The last moment that can is --time %s", faults, stamp(ch.to))
	}
	return nil
}

// chainAt prefers the latest base, which has the least log to read, unless it may lack a slow member's writes.
func (c *catalog) chainAt(at crdt.Time, partial bool) (best *chain, err error) {
	chains := slices.DeleteFunc(slices.Clone(c.chains), func(ch *chain) bool { return at < ch.from || at > ch.to })
	if len(chains) == 0 && partial {
		chains = slices.DeleteFunc(slices.Clone(c.chains), func(ch *chain) bool { return at < ch.from || at > ch.latest })
	}
	for _, ch := range chains {
		if best != nil && ch.cluster != best.cluster {
			return nil, fmt.Errorf("the backups of clusters %s and %s both cover %s; choose one with --cluster", best.cluster, ch.cluster, stamp(at))
		}
		if best == nil || ch.epoch > best.epoch || ch.epoch == best.epoch && (ch.complete >= at || best.complete < at) {
			best = ch
		}
	}
	if best != nil {
		return best, nil
	}
	message := stamp(at) + " cannot be restored: " + c.explainMiss(at)
	if faults := c.listFaults(0); faults != "" {
		message += ". The backup has bad files: " + faults
	}
	if i := slices.IndexFunc(c.unfinished, func(parts []file) bool { return parts[0].time <= at }); i >= 0 {
		message += fmt.Sprintf(". The snapshot that lacks %s cannot be used", c.unfinished[i][0].sibling(manifestFile, 0))
	}
	return nil, errors.New(message)
}

func (c *catalog) explainMiss(at crdt.Time) string {
	var before, after *chain
	for _, ch := range c.chains {
		if ch.from > at && after == nil {
			after = ch
		} else if ch.from <= at && (before == nil || ch.to >= before.to) {
			before = ch
		}
	}
	switch {
	case before == nil:
		return "the backup starts later. The first moment is --time " + stamp(after.from)
	case at <= before.latest:
		return fmt.Sprintf("the backup has every member's writes only up to --time %s. Pass that, or add --partial to go without any later writes made on %s",
			stamp(before.to), before.laggards())
	case after != nil:
		return fmt.Sprintf("it lies in a gap. The nearest moments are --time %s and --time %s", stamp(before.to), stamp(after.from))
	}
	return fmt.Sprintf("the backup ends at %s, and cannot tell what was written after that. For all that it holds, leave out --time, or pass --time %[1]s", stamp(before.to))
}
