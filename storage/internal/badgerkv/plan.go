package badgerkv

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/dgraph-io/badger/v4/y"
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
	// Tables skip a level if what they meet below it is at most this many times their size.
	fallRatio = 3
)

// plan is one compaction: some tables, to be merged into a level.
type plan struct {
	inputs levels
	level  int
	// spared are the other tables of that level. No new table may reach across one.
	spared run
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
		c, err := p.forLevel0(base)
		return c, err == nil, err
	}
	oldest := slices.MinFunc(p.levels[worst], func(a, b *tableFile) int { return cmp.Compare(a.MaxVersion(), b.MaxVersion()) })
	c, err := p.pushDown(run{oldest}, worst, worst+1)
	return c, err == nil, err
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
func (p planner) forLevel0(base int) (plan, error) {
	small := slices.DeleteFunc(slices.Clone(p.levels[0]), func(t *tableFile) bool { return t.Size() > p.sizes.Memtable/4 })
	if len(small) >= level0Tables/2 && p.levels[0].size() < p.sizes.BaseLevel {
		return plan{inputs: levels{small}}, nil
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
	if float64(total) <= deadShare*float64(p.size) {
		return plan{}, false, nil
	}
	tables, to := run{best}, bestLevel+1
	if bestLevel == 0 {
		tables, to = p.levels[0], base
	}
	c, err := p.pushDown(tables, bestLevel, to)
	return c, err == nil, err
}

// pushDown merges tables into a deeper level. Level 0 goes down as a whole or not at all, or else a version
// of a key could pass an older one. The tables fall through a level in which they meet nothing, if they are not much smaller than
// what they meet in the next. That saves a copy when a checkpoint has rewritten most keys, or has only added pages.
func (p planner) pushDown(tables run, from, to int) (plan, error) {
	c, err := p.mergeInto(tables, from, to)
	for err == nil && c.level < lastLevel && len(c.inputs[c.level]) == 0 {
		var deeper plan
		deeper, err = p.mergeInto(tables, from, c.level+1)
		if deeper.inputs[deeper.level].size() > fallRatio*tables.size() {
			break
		}
		c = deeper
	}
	return c, err
}

// mergeInto finds the tables of a level among whose rows those of some others belong. The ends of the
// others would say too little, since nearly every flush holds the row of the state, which comes before all keys.
func (p planner) mergeInto(tables run, from, to int) (c plan, err error) {
	var g guard
	defer g.leave(enter(), &err)
	c.level, c.inputs[from] = to, tables
	rows, level := merge(cursors(c.inputs.runs(), &g)), p.levels[to]
	first := slices.MinFunc(tables, func(a, b *tableFile) int { return bytes.Compare(a.first(), b.first()) }).first()
	last := slices.MaxFunc(tables, func(a, b *tableFile) int { return bytes.Compare(a.last(), b.last()) }).last()
	for i, t := range level {
		start, end := t.first(), t.last()
		if t.Size() < p.sizes.Table/2 { // it also takes the rows on either side, or small tables would pile up
			start, end = level.around(i, first, last)
		}
		met := bytes.Compare(start, last) <= 0 && bytes.Compare(first, end) <= 0
		if met {
			rows.Seek(appendVersioned(nil, start, math.MaxUint64))
			met = rows.Valid() && bytes.Compare(y.ParseKey(rows.Key()), end) <= 0
		}
		if met {
			c.inputs[to] = append(c.inputs[to], t)
		} else {
			c.spared = append(c.spared, t)
		}
	}
	return c, nil
}

// around returns the stretch from the end of the table before the i-th to the start of the one after it. Where there is no such table, it reaches to first or last.
func (r run) around(i int, first, last []byte) (start, end []byte) {
	start, end = first, last
	if i > 0 {
		start = r[i-1].last()
	}
	if i+1 < len(r) {
		end = r[i+1].first()
	}
	return start, end
}
