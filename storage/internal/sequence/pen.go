package sequence

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
)

// A longer edit is not worth the copy that joining it takes.
const maxJoined = 4 << 10

// pen gathers the edits of one origin in a frame.
type pen struct {
	origin   crdt.Origin
	sealed   uint64      // the sequence number of its last mutation before the open frame
	open     crdt.Frame  // its writes since then
	joint    crdt.Edit   // the last of them, if more may yet be added to it
	declared crdt.Vector // what its frames have named as dependencies
}

// NextDot returns the dot of the next mutation.
func (p *pen) NextDot() crdt.Dot { return crdt.Dot{Origin: p.origin, Seq: p.sealed + p.open.Count + 1} }

// LastDot returns the dot before that. Its sequence number is zero if there is none.
func (p *pen) LastDot() crdt.Dot { return crdt.Dot{Origin: p.origin, Seq: p.sealed + p.open.Count} }

// add takes an edit that begins at NextDot. If join is set, one of the same key may be joined
// to it, so that the key's name is logged once for all the members of one command.
func (p *pen) add(e *crdt.Edit, join bool) {
	p.open.Count += e.Count
	join = join && e.Size() < maxJoined
	if p.joint.Count > 0 && (!join || p.joint.Key.Space != e.Key.Space || !bytes.Equal(p.joint.Key.Name, e.Key.Name)) {
		p.endEdit()
	}
	if join {
		p.joint.Extend(*e)
	} else {
		p.open.Body = e.Append(p.open.Body)
	}
}

// endEdit puts what has been joined in the open frame.
func (p *pen) endEdit() {
	if p.joint.Count > 0 {
		p.open.Body = p.joint.Append(p.open.Body)
		p.joint.Clear()
	}
}

// clear empties the open frame.
func (p *pen) clear() {
	p.joint.Clear()
	p.open.Count, p.open.Body = 0, p.open.Body[:0]
	if cap(p.open.Body) > 4*frameTarget {
		p.open.Body = nil
	}
}
