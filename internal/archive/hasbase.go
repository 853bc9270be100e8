package archive

import (
	"context"

	"github.com/sluicedb/sluice/internal/blob"
)

// HasBase reports whether a destination still holds anything of a cluster's that
// a restore could start from. Unlike Describe, it does not list the log files.
func HasBase(ctx context.Context, store blob.Store, clusterID string) (bool, error) {
	for _, folder := range []string{"/snapshots/", "/flushes/"} {
		for info, err := range store.List(ctx, clusterID+folder) {
			if err != nil {
				return false, err
			}
			if n, ok := parseName(info.Name); ok && n.kind != partFile {
				return true, nil
			}
		}
	}
	return false, nil
}
