package archive

import (
	"context"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/replication"
)

// Describe says what a destination can restore. It reads a listing and a few
// headers, so it notices missing files but not all damage.
func Describe(ctx context.Context, store blob.Store) (admin.Archive, error) {
	return Location{Store: store}.Describe(ctx)
}

// Describe is the function of that name.
func (l Location) Describe(ctx context.Context) (admin.Archive, error) {
	c, err := l.open(ctx)
	if err != nil {
		return admin.Archive{}, err
	}
	return c.describe(), nil
}

func (c *catalog) describe() admin.Archive {
	a := admin.Archive{
		URL: c.Store.String(), Files: len(c.files), Bytes: totalSize(c.files), Unfinished: len(c.unfinished), BadFiles: c.badFiles(),
		Ranges: []admin.Range{}, Gaps: []admin.Range{}, Snapshots: []admin.Snapshot{}, Flushes: []admin.ArchivedFlush{},
	}
	for _, f := range c.files {
		if f.kind == logFile {
			a.LogFiles, a.LogBytes = a.LogFiles+1, a.LogBytes+f.size
		}
	}
	c.describeEncryption(&a)
	var end crdt.Time
	for i, s := range c.spans() {
		if i > 0 && s.from > end+1 {
			a.Gaps = append(a.Gaps, admin.Range{From: end.Wall(), To: s.from.Wall()})
		}
		a.Ranges, end = append(a.Ranges, admin.Range{ClusterID: s.cluster, From: s.from.Wall(), To: s.to.Wall()}), max(end, s.to)
	}
	if newest := c.newest(""); newest != nil {
		a.Restorable, a.RestorableFrom, a.RestorableTo = true, new(a.Ranges[0].From), new(end.Wall())
		if newest.latest > newest.to {
			a.PartialTo, a.Missing = new(newest.latest.Wall()), newest.missing
		}
	}
	for _, ch := range c.chains {
		if ch.kind == manifestFile {
			a.Snapshots = append(a.Snapshots, admin.Snapshot{
				ClusterID: ch.cluster, Tag: ch.header.Tag, Epoch: ch.epoch,
				Time: ch.from.Wall(), Taken: ch.time.Wall(), Bytes: ch.size + totalSize(ch.parts), Missing: ch.header.Missing,
				Recipients: ch.header.EncryptedTo,
			})
		}
	}
	for _, b := range c.bases {
		if flush := c.describeFlush(b); b.kind == flushFile && b.time == c.epochStart(b.cluster, b.epoch) && !slices.ContainsFunc(a.Flushes, flush.Same) {
			a.Flushes = append(a.Flushes, flush)
		}
	}
	slices.SortStableFunc(a.Flushes, func(x, y admin.ArchivedFlush) int { return x.Time.Compare(y.Time) })
	return a
}

// describeEncryption needs one header of each snapshot and run, since a writer never changes its recipients.
func (c *catalog) describeEncryption(a *admin.Archive) {
	var headers []header
	for _, b := range c.bases {
		headers = append(headers, b.header)
	}
	for _, r := range c.runs {
		headers = append(headers, r.first)
	}
	somePlain := false
	for _, h := range headers {
		a.Recipients = append(a.Recipients, h.EncryptedTo...)
		somePlain = somePlain || len(h.EncryptedTo) == 0
	}
	slices.Sort(a.Recipients)
	a.Recipients = slices.Compact(a.Recipients)
	a.Encrypted = len(a.Recipients) > 0
	a.PartlyPlain = a.Encrypted && somePlain
}

func (c *catalog) describeFlush(b *base) admin.ArchivedFlush {
	flush := admin.ArchivedFlush{ClusterID: b.cluster, Epoch: b.epoch, Time: b.time.Wall(), Missing: b.header.Missing, KeptData: b.header.Start == replication.KeepsData}
	before := b.time - 1
	if slices.ContainsFunc(c.chains, func(old *chain) bool { return old.cluster == b.cluster && old.from <= before && before <= old.to }) {
		flush.Before = new(before.Wall())
	}
	return flush
}

// span is moments of one cluster that can all be restored.
type span struct {
	cluster  string
	from, to crdt.Time
}

// spans joins the chains that touch, oldest first.
func (c *catalog) spans() (spans []span) {
	last := map[string]int{}
	for _, ch := range c.chains {
		if i, ok := last[ch.cluster]; ok && ch.from <= spans[i].to+1 {
			spans[i].to = max(spans[i].to, ch.to)
		} else {
			last[ch.cluster], spans = len(spans), append(spans, span{ch.cluster, ch.from, ch.to})
		}
	}
	return spans
}

func (c *catalog) badFiles() []admin.BadFile {
	bad := []admin.BadFile{}
	for _, f := range c.faults {
		bad = append(bad, admin.BadFile{Name: f.file, Problem: string(f.what)})
	}
	return bad
}

func totalSize(files []file) (size int64) {
	for _, f := range files {
		size += f.size
	}
	return size
}
