package resp

// keptArgs is the most argument slots that outlive the command that needed them.
const keptArgs = 4096

// Batch is a run of parsed commands. Its arguments point into the Parser's
// buffer, and are valid until the next call of Space.
type Batch struct {
	args [][]byte
	ends []int // ends[i] is where command i stops in args
}

// Len returns the number of commands.
func (b *Batch) Len() int { return len(b.ends) }

// Command returns the arguments of command i, name first. There is at least one.
func (b *Batch) Command(i int) [][]byte {
	from := 0
	if i > 0 {
		from = b.ends[i-1]
	}
	return b.args[from:b.ends[i]:b.ends[i]]
}

// Reset empties the batch, and lets go of what a large command grew.
func (b *Batch) Reset() {
	if cap(b.args) > keptArgs {
		b.args = nil
	}
	clear(b.args) // a stale argument would pin a buffer that the parser has let go
	b.args, b.ends = b.args[:0], b.ends[:0]
}
