package archive

import (
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// findHoles names the log files that must have been there. An expiry also leaves
// runs that lack their start, but it removes the bases before them first. A backup that expires
// its own files leaves the bases of other tags, so only a base of the same tag shows a loss.
func (c *catalog) findHoles() {
	for i, r := range c.runs {
		head, until := r.files[0], r.tail().end()
		reached, cutOff := c.approaches(r)
		newest := c.newest(head.cluster)
		stranded := !reached && (newest == nil || until > newest.age())
		if i > 0 && sameWriter(c.runs[i-1].tail().name, head.name) {
			c.blameBetween(c.runs[i-1].tail(), r)
		} else if previous, ok := parseName(r.first.Previous); ok && (cutOff || stranded) && !c.hasBase(previous) {
			c.blameAbsent(previous, until)
		} else if stranded {
			c.blameStranded(r)
		}
	}
	for _, b := range c.bases {
		if previous, ok := parseName(b.header.Previous); ok && c.fallsShort(b.header.Tag, previous) {
			c.blameAbsent(previous, previous.end())
		}
	}
}

// fallsShort reports whether an epoch has chains of a tag, but lacks the file that ended it.
func (c *catalog) fallsShort(tag string, last name) bool {
	var end crdt.Time
	for _, ch := range c.chains {
		if ch.cluster == last.cluster && ch.epoch == last.epoch && ch.header.Tag == tag {
			end = max(end, ch.to, ch.time)
		}
	}
	return end > 0 && end < last.time && !c.has(last)
}

func (c *catalog) has(n name) bool {
	return slices.ContainsFunc(c.files, func(f file) bool { return f.name == n })
}

func (c *catalog) hasBase(n name) bool {
	return slices.ContainsFunc(c.bases, func(b *base) bool { return b.name == n })
}

// approaches reports whether any chain reaches r, and whether an older one of its tag stops short of it.
func (c *catalog) approaches(r *run) (reached, cutOff bool) {
	for _, ch := range c.chains {
		if ch.reaches(r) {
			return true, cutOff
		}
		cutOff = cutOff || ch.cluster == r.tail().cluster && ch.header.Tag == r.first.Tag && ch.from <= r.files[0].end()
	}
	return false, cutOff
}

// blameAbsent spares a file that is there but damaged, which has been blamed for that.
func (c *catalog) blameAbsent(n name, until crdt.Time) {
	what := errMissing
	if c.has(n) {
		what = errContent
	}
	c.blame(n.String(), what, until)
}

func (c *catalog) blameBetween(before file, r *run) {
	previous, ok := parseName(r.first.Previous)
	if !ok {
		c.blame(r.first.Name, errContent, r.tail().end())
		return
	}
	c.blameAbsent(previous, r.tail().end())
	if previous.seq > before.seq+1 {
		what := fmt.Sprintf("lacks usable files from number %d to %d", before.seq+1, previous.seq)
		c.blame(before.logFolder(), damage(what), r.tail().end())
	}
}

// blameStranded explains log that nothing leads up to.
func (c *catalog) blameStranded(r *run) {
	for _, parts := range slices.Backward(c.unfinished) {
		if p := parts[0]; p.cluster == r.tail().cluster && p.epoch == r.tail().epoch {
			c.blame(p.sibling(manifestFile, 0).String(), "is missing, or its snapshot is still being written", r.tail().end())
			return
		}
	}
	c.blame(r.first.Name, "follows a snapshot or a log file that is missing", r.tail().end())
}
