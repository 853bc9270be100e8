package sim

import (
	"cmp"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/storage"
)

// audit checks every key of a node, and that SCAN and the key counts know of
// those that exist and no others.
func (n *node) audit() {
	if !n.up() || n.batch != nil && !n.commit() {
		return
	}
	n.tally[audits]++
	n.logf("is audited")
	if n.merge != nil { // a scan would wait for the transfer
		n.conclude(nil, n.plan.keys...)
		n.endAudit()
		return
	}
	if n.chance(0.5) {
		n.checkCount(pick(n.run, n.plan.keys))
	}
	if !n.up() {
		return
	}
	listed := n.scan() // first, since reading would bring the keys into the cache
	var counts, expiring [crdt.Databases]int64
	for _, key := range n.plan.keys {
		if !n.up() {
			return
		}
		value := n.read(key)
		if value == nil {
			return
		}
		if value.Exists {
			counts[key.DB]++
		}
		if value.End() != 0 {
			expiring[key.DB]++
		}
		if got := listed[key].Standing; value.Exists != got.Exists || value.End() != got.Deadline || key.Type == oracle.Redis && kinds[value.Kind] != got.Kind {
			n.fail(Listing, "%s holds %v as %v, and SCAN lists it as %+v", n.name, key, value, got)
		}
	}
	n.session.Unlock()
	for db, got := range n.db.Stats().ByDB {
		if got.Keys != counts[db] || got.Expiring != expiring[db] {
			n.fail(Listing, "%s counts %+v in database %d, not %d keys and %d expiring", n.name, got, db, counts[db], expiring[db])
		}
	}
	n.endAudit()
}

// compareReplicas holds nodes that have the same writes to the same values, where the oracle would allow each its own.
func (r *run) compareReplicas() {
	for _, key := range r.plan.keys {
		var first *oracle.Value
		for _, n := range r.nodes {
			if r.failed != nil || !n.agrees(r.nodes[0]) {
				continue
			}
			value := n.read(key)
			n.session.Unlock()
			first = cmp.Or(first, value)
			if value != nil && !value.Equal(*first) {
				r.fail(Convergence, "%s shows %v as %v, and a node with the same writes as %v", n.name, key, value, first)
			}
		}
	}
}

// checkCount is DBSIZE for the keyspace of a key.
func (n *node) checkCount(of oracle.Key) {
	var want int64
	for _, key := range n.plan.keys {
		if key.DB == of.DB && key.Type == of.Type && n.history.Value(key, n.has).Exists {
			want++
		}
	}
	got, err := n.session.Count(keyID(of).Space)
	if n.survived("a count", err) && err == nil && got != want {
		n.fail(Listing, "%s counts %d keys beside %v, not %d", n.name, got, of, want)
	}
}

func (n *node) endAudit() {
	if n.up() {
		n.batch = &batch{saw: n.holding()}
		n.commit()
	}
}

// scan lists the keys of each keyspace in use.
func (n *node) scan() map[oracle.Key]storage.Listed {
	listed, scanned := map[oracle.Key]storage.Listed{}, map[crdt.Space]bool{}
	for _, key := range n.plan.keys {
		space := keyID(key).Space
		for cursor := uint64(0); !scanned[space]; scanned[space] = cursor == 0 {
			met, next, err := n.session.List(space, cursor, oneOf(n.run, 1, 2, 10))
			if !n.survived("a scan", err) {
				return nil
			}
			for _, entry := range met {
				if entry.Standing == (crdt.Standing{}) { // deleted, and its long name may be gone already
					continue
				}
				found := oracle.Key{DB: key.DB, Type: key.Type, Name: string(entry.Name)}
				if _, again := listed[found]; again || !slices.Contains(n.plan.keys, found) {
					n.fail(Listing, "SCAN on %s repeats or invents %v", n.name, found)
				}
				listed[found] = entry
			}
			cursor = next
		}
	}
	return listed
}
