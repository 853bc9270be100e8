package crdt

import "encoding/binary"

// lone is the fast path for the commonest key: a string with one value and nothing
// else, or a counter with one run. It returns the key's deadline, and false for any
// other key, which takes the general way through view.
func (k *Key) lone() (deadline int64, ok bool) {
	const memberAt = 1
	b := k.packed
	if len(b) <= memberAt || b[memberAt] != stringTag {
		return 0, false
	}
	isRun := b[0] > 1
	size, b := cutUvarint(b[memberAt+int(b[0]):])
	if size != uint64(len(b)) { // another cell follows
		return 0, false
	}
	size, b = cutUvarint(skipUvarint(b[originSize:]))
	if size != uint64(len(b)) { // another entry follows
		return 0, false
	}
	if !isRun {
		b = skipUvarint(b[min(len(b), 8):]) // time, age
	} else if b = skipUvarint(skipUvarint(skipUvarint(b))); len(b) == 0 || b[0] != 0 { // id and total, unless that has a fraction
		return 0, false
	} else {
		b = b[1:]
	}
	n, _ := cutUvarint(b)
	return int64(n), true
}

func cutUvarint(b []byte) (uint64, []byte) {
	if len(b) > 0 && b[0] < 0x80 {
		return uint64(b[0]), b[1:]
	}
	n, size := binary.Uvarint(b)
	return n, b[max(size, 0):]
}

func skipUvarint(b []byte) []byte {
	for i, c := range b {
		if c < 0x80 {
			return b[i+1:]
		}
	}
	return nil
}
