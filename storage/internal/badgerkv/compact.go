package badgerkv

import (
	"bytes"
	"context"
	"errors"
	"math"

	"github.com/dgraph-io/badger/v4/y"
)

const (
	// Tables grow with the store, because a process can have only so many mappings.
	tablesWanted = 2048
	// A table is built in memory, so it grows to no more than this many times Sizes.Table.
	maxTableGrowth = 16
)

func (s *store) Compact(ctx context.Context) (worked bool, err error) {
	worked, err = s.compactIf(ctx, func() bool { return true })
	if worked || err != nil {
		return worked, err
	}
	return false, s.folder.tidy()
}

// tableSize is where a table below level 0 ends.
func (s *store) tableSize(t *tree) int64 {
	return min(max(t.size/tablesWanted, s.sizes.Table), maxTableGrowth*s.sizes.Table)
}

// crowded says whether level 0 must shrink before it gains a table.
func (s *store) crowded() bool {
	v := s.latest.acquire()
	defer v.release()
	return len(v.tree.levels[0]) >= level0Limit
}

// compactIf waits for a compaction that is under way, and then runs one if that is wanted and needed.
func (s *store) compactIf(ctx context.Context, wanted func() bool) (worked bool, err error) {
	s.compactMu.Lock()
	defer s.compactMu.Unlock()
	v := s.latest.acquire()
	defer v.release()
	p, needed, err := planner{v.tree, s.sizes}.next()
	if !needed || !wanted() {
		return false, err
	}
	if err := s.folder.settle(); err != nil {
		return false, err
	}
	c := compaction{plan: p, tree: v.tree, out: output{folder: s.folder}, tableSize: math.MaxInt64}
	defer c.out.abandon()
	if p.level > 0 {
		c.tableSize = s.tableSize(v.tree)
	}
	if err := c.run(ctx); err != nil {
		return false, err
	}
	done := change{removed: p.inputs.tables()}
	done.added[p.level] = c.out.take()
	err = s.folder.commit(done)
	return err == nil, err
}

// compaction carries out a plan.
type compaction struct {
	plan
	tree      *tree
	out       output
	tableSize int64
}

// run writes the new tables. Any failure ends it, so an input that cannot be read whole is
// never replaced, and the damage stays where it is.
func (c *compaction) run(ctx context.Context) error {
	// Checking first saves the work. Checking afterwards catches a block that changed while it was being read.
	if err := c.verifyInputs(); err != nil {
		return err
	}
	if err := c.copyRows(ctx); err != nil {
		return err
	}
	if err := c.out.finishTable(); err != nil {
		return err
	}
	return c.verifyInputs()
}

func (c *compaction) verifyInputs() (err error) {
	for _, t := range c.inputs.tables() {
		err = errors.Join(err, t.verify())
	}
	return err
}

// copyRows keeps only the newest version of each key. Readers of older ones hold the tree that has them.
func (c *compaction) copyRows(ctx context.Context) (err error) {
	var g guard
	defer g.leave(enter(), &err)
	rows := merge(cursors(c.inputs.runs(), &g))
	rows.Rewind()
	for ; rows.Valid() && g.err == nil; rows.Next() {
		if c.passesSpared(y.ParseKey(rows.Key())) || c.out.bytes >= c.tableSize {
			if err := errors.Join(c.out.finishTable(), ctx.Err()); err != nil {
				return err
			}
		}
		value := rows.Value()
		if value.Meta&metaDeleted != 0 && !c.mayHide(y.ParseKey(rows.Key())) {
			continue
		}
		if err := c.out.add(rows.Key(), value); err != nil {
			return err
		}
	}
	return nil
}

// passesSpared says whether a table that stays in the level lies between the last key and this one.
func (c *compaction) passesSpared(key []byte) (passes bool) {
	for len(c.spared) > 0 && bytes.Compare(c.spared[0].first(), key) < 0 {
		c.spared, passes = c.spared[1:], true
	}
	return passes
}

// mayHide says whether a table outside the compaction may hold an older version of a key, which its delete must go on hiding.
func (c *compaction) mayHide(key []byte) bool {
	if c.level == 0 {
		return true
	}
	for _, level := range c.tree.levels[c.level+1:] {
		if r := level.from(key); len(r) > 0 && r[0].spans(key) && r[0].mayHave(y.Hash(key)) {
			return true
		}
	}
	return false
}
