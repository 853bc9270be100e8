package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// importFile times the same file of small keys: as `sluice import` copies it, and as Valkey loads it at a start.
func (b *bench) importFile(ctx context.Context) error {
	plainValkey := valkeyOf(1, "--appendonly", "no")
	source, err := plainValkey(ctx)
	defer source.stop()
	if err != nil {
		return err
	}
	if err := errors.Join(source[0].fill(ctx, b.keys), source[0].Save(ctx).Err()); err != nil {
		return err
	}
	source[0].kill()
	file := filepath.Join(source[0].dir, "dump.rdb")
	noteRate := func(s *server, began time.Time, note note) error {
		err := s.awaitKeys(ctx, b.keys)
		note("keys a second", float64(b.keys)/time.Since(began).Seconds())
		return err
	}
	imports := func(s servers, note note) error {
		began := time.Now()
		if err := b.command(ctx, "import", "--from", file, "--url", s[0].url()).Run(); err != nil {
			return err
		}
		return noteRate(s[0], began, note)
	}
	loads := func(s servers, note note) error {
		s[0].kill()
		if err := errors.Join(os.Link(file, filepath.Join(s[0].dir, "dump.rdb")), s[0].launch(ctx)); err != nil {
			return err
		}
		return noteRate(s[0], s[0].began, note)
	}
	return b.contest(ctx, fmt.Sprintf("Importing an RDB file of %d keys", b.keys),
		contestant{"Sluice", b.sluiceOf(1, onDisk...), imports}, contestant{"Sluice in memory", b.sluiceOf(1), imports}, contestant{"Valkey", plainValkey, loads})
}
