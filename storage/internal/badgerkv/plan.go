package badgerkv

import (
	"bytes"
	"cmp"
	"slices"
)

const (
	// Each level aims to be this many times the size of the one above.
	levelRatio = 10
	// Level 0 is compacted at so many tables, if it has not reached the size of the base level before.
	level0Tables = 8
	// At so many, a flush waits.
	level0Limit = 12
	// Deletes are pushed down to the rows that they delete once both together are this share of the store.
	deadShare = 0.125
	// A table keeps the total size of its deletes. This is a guess at the size of one.
	deleteSize = 40
)

// plan is one compaction: some tables, to be merged into a level.
type plan struct {
	inputs levels
	level  int
}

// planner chooses compactions. Apart from level 0, each takes one table and what it overlaps
// in the next level, so its cost does not grow with the store.
type planner struct {
	*tree
	sizes Sizes
}

// next returns the compaction that is most needed, if any is.
func (p planner) next() (_ plan, needed bool, err error) {
	targets, base := p.targets()
	worst := 0
	pressure := max(float64(len(p.levels[0]))/level0Tables, float64(p.levels[0].size())/float64(p.sizes.BaseLevel))
	for level := 1; level < lastLevel; level++ {
		if over := float64(p.levels[level].size()) / float64(targets[level]); over > pressure {
			worst, pressure = level, over
		}
	}
	switch {
	case pressure < 1:
		return p.forDeletes(base)
	case worst == 0:
		return p.forLevel0(base), true, nil
	}
	oldest := slices.MinFunc(p.levels[worst], func(a, b *tableFile) int { return cmp.Compare(a.MaxVersion(), b.MaxVersion()) })
	return p.pushDown(run{oldest}, worst, worst+1), true, nil
}

// targets returns the size that each level should keep to, and the level into which level 0 goes.
// Levels fill from the last one up, so that most rows are in the last, and few are stored twice.
func (p planner) targets() (targets [lastLevel + 1]int64, base int) {
	base, size := lastLevel, p.levels[lastLevel].size()
	for level := lastLevel - 1; level > 0; level-- {
		targets[level] = 1 // a level that the store has become too small for is emptied
		if size > p.sizes.BaseLevel {
			targets[level] = max(size/levelRatio, p.sizes.BaseLevel)
		}
		if size > p.sizes.BaseLevel || len(p.levels[level]) > 0 {
			base = level
		}
		size /= levelRatio
	}
	return targets, base
}

// forLevel0 merges small tables among themselves, since each would else cost a rewrite of the base level.
func (p planner) forLevel0(base int) plan {
	small := slices.DeleteFunc(slices.Clone(p.levels[0]), func(t *tableFile) bool { return t.Size() > p.sizes.Memtable/4 })
	if len(small) >= level0Tables/2 && p.levels[0].size() < p.sizes.BaseLevel {
		return plan{inputs: levels{small}}
	}
	return p.pushDown(p.levels[0], 0, base)
}

// forDeletes gives space back when deletes have piled up, even if nothing more is written.
func (p planner) forDeletes(base int) (_ plan, needed bool, err error) {
	var (
		total, most int64
		best        *tableFile
		bestLevel   int
	)
	for level, tables := range p.levels[:lastLevel] {
		for _, t := range tables {
			dead, err := t.deadBytes(p.tree)
			if err != nil {
				return plan{}, false, err
			}
			total += dead
			if dead > most {
				most, best, bestLevel = dead, t, level
			}
		}
	}
	switch {
	case float64(total) <= deadShare*float64(p.size):
		return plan{}, false, nil
	case bestLevel == 0:
		return p.pushDown(p.levels[0], 0, base), true, nil
	}
	return p.pushDown(run{best}, bestLevel, bestLevel+1), true, nil
}

// pushDown merges tables with all that they overlap in a deeper level. Level 0 goes down as a
// whole or not at all, or else a version of a key could pass an older one.
func (p planner) pushDown(tables []*tableFile, from, to int) plan {
	first := slices.MinFunc(tables, func(a, b *tableFile) int { return bytes.Compare(a.first(), b.first()) }).first()
	last := slices.MaxFunc(tables, func(a, b *tableFile) int { return bytes.Compare(a.last(), b.last()) }).last()
	c := plan{level: to}
	c.inputs[from] = tables
	for _, t := range p.levels[to].from(first) {
		if !t.overlaps(first, last) {
			break
		}
		c.inputs[to] = append(c.inputs[to], t)
	}
	return c
}
