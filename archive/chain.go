package archive

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/replication"
)

// chain is a base and all the log that can be put on top of it.
type chain struct {
	*base
	steps   []step
	vector  crdt.Vector // at its end
	missing []string    // who may have writes between to and latest that it lacks

	from, to crdt.Time // it can restore every moment between them, both included
	complete crdt.Time // it has every member's writes up to here; a snapshot alone cannot tell
	latest   crdt.Time // of its last write, or to if that is later
}

// step is a run that a chain takes when it has come to a vector.
type step struct {
	*run
	at crdt.Vector
}

// age orders chains by when they were last added to.
func (ch *chain) age() crdt.Time { return max(ch.latest, ch.time) }

// markedBefore returns the last time short of end up to which the log has every member's
// writes. The file that a flush closes reaches to the flush, whoever was missing.
func (ch *chain) markedBefore(end crdt.Time) (marked crdt.Time) {
	for _, s := range ch.steps {
		for _, f := range s.files {
			if f.time < end {
				marked = max(marked, f.time)
			}
		}
	}
	return marked
}

func (ch *chain) reaches(r *run) bool {
	return r.tail().cluster == ch.cluster && r.tail().epoch == ch.epoch && ch.vector.Covers(r.first.From)
}

// link makes the chains. A flush divides time: what is before it belongs to the
// old epoch, and the rest to the new.
func (c *catalog) link() {
	runs := slices.SortedStableFunc(slices.Values(c.runs), func(a, b *run) int { return cmp.Compare(a.files[0].end(), b.files[0].end()) })
	for _, b := range c.bases {
		if b.header.Start != replication.StartsEmpty {
			continue
		}
		ch := follow(b, runs)
		for _, l := range c.leases {
			if ch.honours(l) {
				ch.complete = max(ch.complete, l.Claim.Through)
			}
		}
		ch.from = max(ch.from, c.epochStart(b.cluster, b.epoch))
		ch.to = max(ch.complete, ch.from)
		if end := c.epochStart(b.cluster, b.epoch+1); end > ch.from {
			ch.to = min(ch.to, end-1)
		}
		ch.latest = max(ch.latest, ch.to)
		c.chains = append(c.chains, ch)
	}
	slices.SortStableFunc(c.chains, func(a, b *chain) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.time, b.time)) })
}

// epochStart is the time of the flush that began an epoch, or 0. If two writers
// stored it, the later time counts, since it is past all that either saw before it.
func (c *catalog) epochStart(cluster string, epoch uint64) (start crdt.Time) {
	for _, b := range c.bases {
		if b.kind == flushFile && b.cluster == cluster && b.epoch == epoch {
			start = max(start, b.time)
		}
	}
	return start
}

func follow(b *base, runs []*run) *chain {
	// A snapshot of an epoch with no write has no clock.
	ch := &chain{base: b, vector: b.header.Vector.Clone(), from: cmp.Or(b.header.Clock, b.time)}
	for grew := true; grew; {
		grew = false
		for _, r := range runs {
			tail := r.tail()
			if !ch.reaches(r) || ch.vector.Covers(r.last.Vector) && (tail.time < ch.from || tail.time <= ch.complete) {
				continue
			}
			ch.steps, grew = append(ch.steps, step{r, ch.vector.Clone()}), true
			ch.vector.Join(r.last.Vector)
			if tail.end() >= ch.latest {
				ch.missing = r.last.Missing
			}
			ch.complete, ch.latest = max(ch.complete, tail.time), max(ch.latest, tail.end())
		}
	}
	return ch
}

// needed returns the files of a step, less those whose frames the chain has by then.
func (c *catalog) needed(ctx context.Context, s step) ([]file, error) {
	low, high := 0, len(s.files) // the file at low is known to start early enough
	for high-low > 1 {
		middle := (low + high) / 2
		h, ok, err := c.header(ctx, s.files[middle])
		if err != nil {
			return nil, err
		}
		if ok && s.at.Covers(h.From) {
			low = middle
		} else {
			high = middle
		}
	}
	return s.files[low:], nil
}

// newest returns the chain with the most recent data, of one cluster or of any, or nil.
func (c *catalog) newest(cluster string) (best *chain) {
	for _, ch := range c.chains {
		if (cluster == "" || ch.cluster == cluster) && (best == nil || ch.age() >= best.age()) {
			best = ch
		}
	}
	if best == nil {
		return nil
	}
	// Clocks can disagree with the order of epochs, and a snapshot can come from a member that was behind.
	for _, ch := range c.chains {
		ahead := ch.epoch == best.epoch && len(best.vector) > 0 && ch.vector.Covers(best.vector) && !best.vector.Covers(ch.vector)
		if ch.cluster == best.cluster && (ahead || ch.epoch > best.epoch) {
			best = ch
		}
	}
	return best
}
