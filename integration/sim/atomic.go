package sim

import (
	"errors"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/storage"
)

// errAbandoned stands for any limit that a transaction can meet after its first write.
var errAbandoned = errors.New("the transaction was abandoned")

// transact writes a few keys of any types as one step, and reports whether the node took any write.
func (n *node) transact() bool {
	keys := make([]oracle.Key, oneOf(n.run, 2, 2, 3, 5))
	intent := storage.Intent{Writes: true, Growth: 1}
	for i := range keys {
		keys[i] = pick(n.run, n.plan.keys)
		if n.chance(0.9) || n.merge != nil { // a step that does not name its keys would wait for the transfer
			intent.Keys = append(intent.Keys, keyID(keys[i]))
		}
	}
	first := len(n.writes)
	n.logf("begins a transaction")
	run, withdraw := n.undoable(func() (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			if i > 0 && keys[i].Type == oracle.Redis && keys[i-1].Type == oracle.Redis && keys[i] != keys[i-1] && n.chance(0.3) {
				err = n.rename(keys[i], keys[i-1])
			} else {
				err = n.attempt(keys[i], n.newCommand(keys[i]), crdt.Object{})
			}
		}
		if err == nil && n.chance(0.2) {
			err = errAbandoned
		}
		return err
	})
	err := n.session.Atomically(intent, run)
	if err != nil {
		withdraw()
	}
	if errors.Is(err, errAbandoned) {
		err = nil
	}
	var whole oracle.Writes
	for id := first; id < len(n.writes); id++ {
		if n.writes[id].last.Seq > 0 {
			whole.Add(id)
		}
	}
	for id := first; id < len(n.writes); id++ {
		n.writes[id].whole = whole
	}
	n.tally[transactions]++
	n.conclude(err, keys...)
	return len(n.writes) > first
}

func (n *node) rename(from, to oracle.Key) error {
	k, err := n.session.Read(keyID(from))
	if err != nil {
		return err
	}
	now := n.session.Now()
	_, value := n.check(from, k)
	if !value.Live(clockAt(now)) || n.history.Ahead(from, clockAt(now)) {
		return nil
	}
	n.tally[renames]++
	source := crdt.Open(k, now)
	if err := n.attempt(to, oracle.Command{Verb: oracle.Copy, Source: &value}, source.Detach()); err != nil {
		return err
	}
	return n.attempt(from, oracle.Command{Verb: oracle.Del}, crdt.Object{})
}
