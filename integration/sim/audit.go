package sim

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
)

// audit checks every key of a node, and that SCAN and the key counts know of
// those that exist and no others.
func (n *node) audit() {
	if !n.up() || n.batch != nil && !n.commit() {
		return
	}
	n.tally[audits]++
	n.logf("is audited")
	listed := n.scan() // first, since reading would bring the keys into the cache
	var counts [crdt.Databases]int64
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
		if value.Exists != listed[key] {
			n.fail(Listing, "%s holds %v as %v, and SCAN listing it is %t", n.name, key, value, listed[key])
		}
	}
	n.session.Unlock()
	for db, got := range n.db.Stats().ByDB {
		if got.Keys != counts[db] {
			n.fail(Listing, "%s counts %d keys in database %d, not %d", n.name, got.Keys, db, counts[db])
		}
	}
	n.batch = &batch{saw: n.holding()}
	n.commit()
}

// scan lists the keys of each keyspace in use.
func (n *node) scan() map[oracle.Key]bool {
	listed, scanned := map[oracle.Key]bool{}, map[crdt.Space]bool{}
	for _, key := range n.plan.keys {
		space := keyID(key).Space
		for cursor := uint64(0); !scanned[space]; scanned[space] = cursor == 0 {
			names, next, err := n.session.Scan(space, cursor, oneOf(n.run, 1, 2, 10))
			if !n.survived("a scan", err) {
				return nil
			}
			for _, name := range names {
				found := oracle.Key{DB: key.DB, Type: key.Type, Name: string(name)}
				if listed[found] || !slices.Contains(n.plan.keys, found) {
					n.fail(Listing, "SCAN on %s repeats or invents %v", n.name, found)
				}
				listed[found] = true
			}
			cursor = next
		}
	}
	return listed
}
