package check

import (
	"slices"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// member is what is known of one element of a set.
type member struct {
	add     fact
	removes []fact
	// Ops after which their node had the add, and had a remove that took it.
	// A read counts too: what a node has shown it must not lose.
	added, removed []fact
}

func anyBinds(witnesses []fact, later fact) bool {
	return slices.ContainsFunc(witnesses, func(f fact) bool { return f.binds(later) })
}

// sets checks that no element is lost, made up, or back after its removal.
func sets(h *history.History, r *Result) {
	for _, k := range keysOf(h, history.Add, history.Remove, history.ReadSet) {
		members := membersOf(k)
		for _, read := range k.reads {
			shown := 0
			for _, m := range members {
				_, present := slices.BinarySearch(read.Members, m.add.Value)
				if present {
					shown++
				}
				m.judge(read, present, r)
			}
			if shown != len(read.Members) {
				r.violated(read.End, read.Node, "%s holds an element that nobody added: %v", read.Key, read.Members)
			}
		}
	}
}

func membersOf(k *key) (members []*member) {
	for _, add := range k.writes {
		if add.Kind != history.Add {
			continue
		}
		m := &member{add: add, added: []fact{add}}
		for _, read := range k.reads {
			if _, present := slices.BinarySearch(read.Members, add.Value); present && !anyBinds(m.added, read) && read.settled() {
				m.added = append(m.added, read)
			}
		}
		for _, remove := range k.writes {
			if remove.Kind != history.Remove || remove.Value != add.Value {
				continue
			}
			m.removes = append(m.removes, remove)
			if anyBinds(m.added, remove) { // else it may have come first, and then the add wins
				m.removed = append(m.removed, remove)
			}
		}
		members = append(members, m)
	}
	return members
}

func (m *member) judge(read fact, present bool, r *Result) {
	owed, gone := anyBinds(m.added, read), anyBinds(m.removed, read)
	if owed {
		r.Checked++
	}
	switch {
	case present && !m.add.reaches(read):
		r.violated(read.End, read.Node, "%s holds %d in epoch %d, which no add in that epoch explains", read.Key, m.add.Value, read.EpochAfter)
	case present && gone:
		r.violated(read.End, read.Node, "%s holds %d again after its removal", read.Key, m.add.Value)
	case present || !owed || gone:
	case slices.ContainsFunc(m.removes, func(remove fact) bool { return remove.reaches(read) }):
		m.removed = append(m.removed, read)
	default:
		r.violated(read.End, read.Node, "%s has lost %d, added on %v at %.3fs", read.Key, m.add.Value, m.add.Node, m.add.End.Seconds())
	}
}
