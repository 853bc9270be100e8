package storage

import (
	"errors"
	"slices"
	"testing"

	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/storage/internal/wal"
)

func TestASpoolStaysForAsLongAsARecoveryNeedsIt(t *testing.T) {
	all := &spools{fs: vfs.OS{}, dir: t.TempDir()}
	expect := func(err error, ids ...uint64) []string {
		t.Helper()
		var want []string
		for _, id := range ids {
			want = append(want, spoolName(id))
		}
		names, listErr := all.fs.List(all.dir)
		if err := errors.Join(err, listErr); err != nil || !slices.Equal(names, want) {
			t.Fatalf("got %v, %v; want %v", names, err, want)
		}
		return names
	}
	applied, abandoned := all.create(1), all.create(2)
	names := expect(errors.Join(applied.log.Write(new(wal.Batch)), abandoned.log.Write(new(wal.Batch))), 1, 2)
	all.spend(applied, 100)
	expect(all.removeStray(names), 1)
	expect(all.removeSpent(99), 1)
	expect(errors.Join(all.removeSpent(100), all.close()))
}
