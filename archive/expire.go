package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

// abandonedAfter is how long a snapshot may be unfinished if no later one shows that its writer gave up.
const abandonedAfter = 24 * time.Hour

// Removal is files that are about to be removed.
type Removal struct {
	admin.Removal
	location Location
	files    []file
	leases   []Lease
}

// Clusters returns the ids of the clusters whose files would go.
func (r *Removal) Clusters() []string { return clustersOf(r.files) }

// newRemoval orders the files so that what is left is sound at every step. The
// bases go first, oldest first, after which nothing leads to the rest. The log goes
// from its start, so that it never has a hole.
func newRemoval(l Location, files []file) *Removal {
	rank := func(f file) crdt.Time {
		if f.kind == manifestFile || f.kind == flushFile {
			return f.time
		}
		return ^crdt.Time(0)
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(rank(a), rank(b)) })
	r := &Removal{Removal: admin.Removal{Files: len(files), Bytes: totalSize(files)}, location: l, files: files}
	for _, f := range files {
		if f.kind == manifestFile {
			r.Snapshots++
		}
	}
	return r
}

// Run removes the files.
func (r *Removal) Run(ctx context.Context) error {
	var names []string
	for _, l := range r.leases { // first, or they would tell of files that are gone
		names = append(names, leaseName(l.Source))
	}
	for _, f := range r.files {
		names = append(names, f.String())
	}
	for i, name := range names {
		if err := r.location.Store.Delete(ctx, name); err != nil {
			return fmt.Errorf("cannot remove %s: %w", name, err)
		}
		r.location.report("removing files", int64(i+1), int64(len(names)), false)
	}
	return nil
}

// ErrRunning is wrapped by the refusal to delete a backup that has not ended.
var ErrRunning = errors.New("nothing was removed, because a backup is at work there")

// PlanDelete chooses all the files that are ours, unless a backup still counts on them.
func (l Location) PlanDelete(ctx context.Context, now time.Time) (*Removal, error) {
	leases, err := l.Leases(ctx)
	if err != nil {
		return nil, err
	}
	for _, lease := range leases {
		if lease.Held(now) {
			return nil, fmt.Errorf("%w: the tag %q of cluster %s. End it with `sluice backup abort --tag %s` on that cluster; if the cluster is gone, try again in %v",
				ErrRunning, lease.Source.Tag, lease.Source.ClusterID, words.Shell(lease.Source.Tag), LeaseLife)
		}
	}
	files, err := l.list(ctx)
	r := newRemoval(l, files)
	r.leases = leases
	return r, err
}

// PlanExpiry chooses the files that neither a moment from before on, nor any cluster's newest chain, needs.
func (l Location) PlanExpiry(ctx context.Context, before, now time.Time) (*Removal, error) {
	return l.planExpiry(ctx, "", before, now)
}

// PlanOwnExpiry is PlanExpiry for a backup that removes its old files by itself. Nobody is there to
// confirm that, so it chooses only files that the source's cluster wrote under the source's tag.
func PlanOwnExpiry(ctx context.Context, store blob.Store, source Source, before, now time.Time) (*Removal, error) {
	return Location{Store: store, Cluster: source.ClusterID}.planExpiry(ctx, source.Tag, before, now)
}

// planExpiry chooses among the files of one tag, or of all if tag is empty.
func (l Location) planExpiry(ctx context.Context, tag string, before, now time.Time) (*Removal, error) {
	c, err := l.open(ctx)
	if err != nil {
		return nil, err
	}
	if len(c.files) == 0 {
		return nil, c.errNothing()
	}
	e := expiry{catalog: c, before: timeOf(before), keep: map[name]bool{}}
	if err := e.keepChains(ctx); err != nil {
		return nil, err
	}
	if err := e.keepUnfinished(ctx, timeOf(now.Add(-abandonedAfter))); err != nil {
		return nil, err
	}
	if tag != "" {
		if err := e.keepOtherTags(ctx, tag); err != nil {
			return nil, err
		}
	}
	// Log that is later than a cluster's bases may be waiting for a snapshot that is being written.
	settled := map[string]crdt.Time{}
	for _, ch := range c.chains {
		settled[ch.cluster] = max(settled[ch.cluster], ch.time)
	}
	r := newRemoval(l, slices.DeleteFunc(slices.Clone(c.files), func(f file) bool {
		return e.keep[f.name] || f.end() >= e.before || f.kind != partFile && f.end() > settled[f.cluster]
	}))
	if err := e.checkKept(ctx, r); err != nil {
		return nil, err
	}
	c.chains = slices.DeleteFunc(c.chains, func(ch *chain) bool { return !e.keep[ch.name] })
	for _, lease := range c.leases {
		extendsKept := slices.ContainsFunc(c.chains, func(ch *chain) bool { return ch.to == lease.Claim.Through })
		ours := tag == "" || lease.Source.Tag == tag
		if ours && !lease.Held(now) && lease.Claim.Through < e.before && !extendsKept {
			r.leases = append(r.leases, lease)
		}
	}
	left := c.describe()
	r.RestorableFrom, r.RestorableTo = left.RestorableFrom, left.RestorableTo
	return r, nil
}

type expiry struct {
	*catalog
	before crdt.Time
	keep   map[name]bool
	heirs  []file // what the kept chains need in place of older ones
}

func (e *expiry) keepChains(ctx context.Context) error {
	// Of the chains that start early enough, the one that goes furthest has all that the others have to offer.
	furthest := map[string]*chain{}
	for _, ch := range e.chains {
		if best := furthest[ch.cluster]; ch.from <= e.before && (best == nil || cmp.Or(cmp.Compare(ch.to, best.to), cmp.Compare(ch.latest, best.latest)) >= 0) {
			furthest[ch.cluster] = ch
		}
	}
	inherited := map[string]bool{}
	for _, ch := range e.chains {
		if max(ch.from, ch.time) < e.before && ch != e.newest(ch.cluster) && (ch != furthest[ch.cluster] || ch.latest < e.before) {
			continue
		}
		files, err := e.filesOf(ctx, ch)
		if err != nil {
			return err
		}
		for _, f := range files {
			e.keep[f.name] = true
			if !inherited[ch.cluster] && (f.kind != logFile || f.end() < e.before) {
				e.heirs = append(e.heirs, f)
			}
		}
		inherited[ch.cluster] = true
	}
	return nil
}

// keepOtherTags spares every file that is not known to be the tag's. All the files of a writer
// have one tag, so the first sound header speaks for them.
func (e *expiry) keepOtherTags(ctx context.Context, tag string) error {
	tags := map[uint64]string{} // by writer
	for _, f := range e.files {
		if _, known := tags[f.writer]; known {
			continue
		}
		h, sound, err := e.header(ctx, f)
		if err != nil {
			return err
		}
		if sound {
			tags[f.writer] = h.Tag
		}
	}
	for _, f := range e.files {
		if tags[f.writer] != tag {
			e.keep[f.name] = true
		}
	}
	return nil
}

// checkKept refuses to trade a snapshot that may be sound for one that is not.
func (e *expiry) checkKept(ctx context.Context, r *Removal) error {
	if !slices.ContainsFunc(e.bases, func(b *base) bool { return !e.keep[b.name] }) || r.Files == 0 {
		return nil
	}
	bad, err := e.check(ctx, e.heirs, checksums)
	if len(bad) > 0 {
		return fmt.Errorf("nothing was removed, because a file that would be kept is bad: %w. Replace it from a copy, or move it away", bad[0])
	}
	return err
}

// keepUnfinished spares the parts of snapshots that may still be growing, or that
// are the newest and have lost a file.
func (e *expiry) keepUnfinished(ctx context.Context, stale crdt.Time) error {
	doomed := map[name]bool{} // by manifest
	for _, parts := range e.unfinished {
		first := parts[0]
		h, _, err := e.header(ctx, first)
		if err != nil {
			return err
		}
		doomed[first.sibling(manifestFile, 0)] = first.time < stale || slices.ContainsFunc(e.bases, func(b *base) bool {
			return b.cluster == first.cluster && b.time > first.time && (b.header.Tag == h.Tag || b.epoch > first.epoch)
		})
	}
	for _, f := range e.files {
		if f.kind != partFile {
			continue
		}
		if abandoned, unfinished := doomed[f.sibling(manifestFile, 0)]; unfinished && !abandoned ||
			!unfinished && !slices.ContainsFunc(e.bases, func(b *base) bool { return b.cluster == f.cluster && b.time >= f.time }) {
			e.keep[f.name] = true
		}
	}
	return nil
}
