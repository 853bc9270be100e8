package sim

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/storage"
)

// useSnapshot does what `node admin verify` does, in two turns with any work
// between: it opens a snapshot, and later reads it rolled forward to the present.
func (n *node) useSnapshot() {
	if n.snapshot != nil {
		n.readSnapshot()
		return
	}
	n.logf("opens a snapshot")
	snapshot, err := n.db.Snapshot()
	if errors.Is(err, storage.ErrMerging) {
		n.survived("a snapshot", nil)
	} else if n.survived("a snapshot", err) && err == nil {
		n.snapshot = snapshot
	}
}

func (n *node) readSnapshot() {
	snapshot := n.snapshot
	defer snapshot.Close()
	n.snapshot = nil
	n.observe()
	found := map[string]oracle.Value{}
	err := n.db.WriteLog()
	if err == nil {
		err = snapshot.ReadAt(n.vector, func(id crdt.KeyID, k *crdt.Key) error {
			found[string(id.Append(nil))] = valueOf(oracle.Type(id.Space.Type().String()), k)
			return nil
		})
	}
	n.logf("reads its snapshot, error: %v", err)
	if errors.Is(err, storage.ErrTooFar) {
		n.survived("reading a snapshot", nil)
		return
	}
	if !n.survived("reading a snapshot", err) || err != nil {
		return
	}
	n.tally[snapshots]++
	for _, key := range n.plan.keys {
		got, visited := found[string(keyID(key).Append(nil))]
		if want := n.expected(key, n.has, got); visited && !got.Equal(want) || !visited && want.Exists {
			n.fail(Value, "a snapshot of %s shows %v as %v, not %v", n.name, key, got, want)
		}
	}
}
