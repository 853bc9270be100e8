package crdt

import "github.com/sluicedb/sluice/internal/codec"

// A wipe is the one mutation that is not about a single key. It removes, from every key of a
// database, the entries that its writer had seen. It is a frame of its own, whose key gives only
// the database. Key.Apply passes over it: storage applies it to each key with Key.DropCovered.

// Wipe returns the edit that removes from a database all that seen covers. It needs cluster level 2.
func Wipe(db int, first Dot, seen Vector) Edit {
	body := codec.AppendBytes([]byte{everyKey, 0}, covered(seen).append(nil))
	return Edit{Key: KeyID{Space: NewSpace(db, Redis)}, First: first, Count: 1, body: body}
}

// IsWipe reports whether e is a wipe.
func (e *Edit) IsWipe() bool { return len(e.body) > 0 && e.body[0] == everyKey }

// Wiped returns the vector of a wipe.
func (e *Edit) Wiped() Vector {
	r := codec.NewReader(e.body)
	return readDotSet(nil, readMutation(&r).removes).vector()
}
