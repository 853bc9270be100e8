package decision

import "github.com/sluicedb/sluice/crdt"

// holders knows which writes are safe enough for a decision to depend on: those that a majority
// of the voters has on disk. Any later decider can then get them, and so can apply the decision.
type holders struct {
	safe    crdt.Frontier
	members map[string]crdt.Frontier // what each is known to have synced
}

func (h *holders) note(member string, synced crdt.Frontier) {
	if h.members == nil {
		h.members = map[string]crdt.Frontier{}
	}
	known := h.members[member]
	known.Join(synced)
	h.members[member] = known
}

// unsafe returns the part of need that no majority of the voters is known to have.
func (h *holders) unsafe(need crdt.Frontier, voters []string) (lacking crdt.Vector) {
	h.safe.Join(crdt.Frontier{Epoch: need.Epoch})
	for _, dot := range need.Vector.Beyond(h.safe.Vector) {
		votes := 0
		for _, voter := range voters {
			if known := h.members[voter]; known.Epoch == need.Epoch && known.Vector.Has(dot) {
				votes++
			}
		}
		if votes > len(voters)/2 {
			h.safe.Vector.Advance(dot)
		} else {
			lacking = append(lacking, dot)
		}
	}
	return lacking
}
