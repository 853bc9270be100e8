package archive

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

// Target is the cluster that a backup is to be restored into.
type Target struct {
	// Lineage is its id, and then those that it had before each recovery, newest first.
	Lineage []string
	// BacksUpHere is set if it has a backup tag that names this destination.
	BacksUpHere bool
}

// FindFor is Find for a destination that several clusters may share. Unless l.Cluster says
// otherwise, it takes the target's own backup. It takes another's only if there can be no doubt which.
func (l Location) FindFor(ctx context.Context, target Target, at *time.Time, partial bool) (*Point, error) {
	if l.Cluster != "" {
		return l.Find(ctx, at, partial)
	}
	files, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	present := clustersOf(files)
	own := slices.DeleteFunc(slices.Clone(target.Lineage), func(id string) bool { return !slices.Contains(present, id) })
	switch {
	case len(own) > 0:
		return l.findInLineage(ctx, own, at, partial)
	case len(present) > 1:
		return nil, fmt.Errorf("%s holds the backups of several clusters, and none is the one at --url; choose with %s", l.Store, choices(files))
	case len(present) == 1 && target.BacksUpHere:
		return nil, fmt.Errorf("this cluster's own backup is gone from %s, which holds only another's; if you mean that one, pass %s", l.Store, choices(files))
	}
	return l.Find(ctx, at, partial)
}

// findInLineage goes back to an earlier id only for a moment that the later ones cannot restore.
func (l Location) findInLineage(ctx context.Context, ids []string, at *time.Time, partial bool) (*Point, error) {
	l.Cluster = ids[0]
	point, err := l.Find(ctx, at, partial)
	if err == nil || len(ids) == 1 {
		return point, err
	}
	if at == nil {
		return nil, fmt.Errorf("%w. For the backup from before this cluster's recovery, pass --cluster %s", err, ids[1])
	}
	if earlier, earlierErr := l.findInLineage(ctx, ids[1:], at, partial); earlierErr == nil {
		return earlier, nil
	}
	return nil, err
}

// clustersOf returns the ids of the clusters that files belong to, sorted.
func clustersOf(files []file) []string {
	var ids []string
	for _, f := range files {
		if !slices.Contains(ids, f.cluster) {
			ids = append(ids, f.cluster)
		}
	}
	slices.Sort(ids)
	return ids
}

// choices words the --cluster flags that would select among files.
func choices(files []file) string {
	last := map[string]crdt.Time{}
	for _, f := range files {
		last[f.cluster] = max(last[f.cluster], f.end())
	}
	var flags []string
	for _, id := range clustersOf(files) {
		flags = append(flags, fmt.Sprintf("--cluster %s (last file %s)", id, last[id].Wall().UTC().Format(time.RFC3339)))
	}
	return strings.Join(flags, " or ")
}
