package lualib

import "github.com/sluicedb/sluice/internal/lua"

// buffer is a string that is being built. Its memory counts before it is taken.
type buffer struct {
	m     *lua.Machine
	bytes []byte
	kept  int
}

// uncounted is the size up to which a buffer is not worth counting. One that an error leaves behind counts until the run ends.
const uncounted = 16 << 10

func (b *buffer) reserve(size int) {
	b.m.Read(size)
	if need := len(b.bytes) + size; need > max(b.kept, uncounted) {
		more := need + need/4 - b.kept
		b.m.Keep(more)
		b.kept += more
	}
}

func (b *buffer) add(text string) {
	b.reserve(len(text))
	b.bytes = append(b.bytes, text...)
}

func (b *buffer) addBytes(bytes ...byte) {
	b.reserve(len(bytes))
	b.bytes = append(b.bytes, bytes...)
}

// push ends the buffer, as a result.
func (b *buffer) push() {
	b.m.Keep(-b.kept)
	b.m.Push(b.m.NewString(b.bytes))
}
