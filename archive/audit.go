package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
)

// ErrLost is wrapped when a destination no longer holds what a backup has stored in it.
var ErrLost = errors.New("files of the backup are missing or damaged")

// Audit checks that the files of l.Cluster could be restored up to a cursor. It reads a
// listing and a few headers or, if whole is set, every byte that such a restore would need.
// It needs no identity.
func (l Location) Audit(ctx context.Context, through crdt.Frontier, whole bool) error {
	c, err := l.open(ctx)
	if err != nil {
		return err
	}
	reaches := func(ch *chain) bool { return ch.epoch == through.Epoch && ch.vector.Covers(through.Vector) }
	reaching := slices.DeleteFunc(slices.Clone(c.chains), func(ch *chain) bool { return !reaches(ch) })
	if len(reaching) == 0 {
		return fmt.Errorf("%w in %s: %s", ErrLost, l.Store, cmp.Or(c.listFaults(0), "no snapshot there leads to the latest writes"))
	}
	if !whole {
		return nil
	}
	// A restore starts from the latest base too.
	files, err := c.filesOf(ctx, reaching[len(reaching)-1])
	if err != nil {
		return err
	}
	bad, err := c.check(ctx, files, checksums)
	if len(bad) > 0 {
		return fmt.Errorf("%w in %s: %w", ErrLost, l.Store, bad[0])
	}
	return err
}

// filesOf returns all that a restore to the end of a chain reads.
func (c *catalog) filesOf(ctx context.Context, ch *chain) ([]file, error) {
	files := append([]file{ch.file}, ch.parts...)
	for _, s := range ch.steps {
		needed, err := c.needed(ctx, s)
		if err != nil {
			return nil, err
		}
		files = append(files, needed...)
	}
	return files, nil
}
