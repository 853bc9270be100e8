package lua

// sharedText is the length from which a string counts once, however many values hold it.
const sharedText = 256

// census adds up the memory that can be reached from a script's calls.
type census struct {
	mark    uint32 // of the objects that it has met
	texts   map[*byte]bool
	pending []Value // objects that it has met, and has yet to look into
	bytes   int
	values  int
}

func (c *census) activity(a *activity) {
	c.bytes += a.depth*depthBytes + len(a.frames)*frameBytes
	c.addAll(a.stack[:cap(a.stack)]) // what has been popped stays in memory until it is overwritten
	for _, f := range a.frames[:a.calls] {
		c.add(f.fn.Value())
	}
}

func (c *census) addAll(values []Value) {
	c.bytes += cap(values) * valueBytes * 3 / 4
	for _, v := range values {
		c.add(v)
	}
}

func (c *census) add(v Value) {
	c.values++
	var mark *uint32
	switch v.kind {
	case StringKind:
		c.addText(v)
	case cellKind:
		c.add(*v.cell())
	case TableKind:
		mark = &v.Table().mark
	case FunctionKind:
		mark = &v.Function().mark
	case ThreadKind:
		mark = &v.Thread().mark
	default:
	}
	if mark != nil && *mark != c.mark {
		*mark, c.pending = c.mark, append(c.pending, v)
	}
}

func (c *census) addText(v Value) {
	if start := (*byte)(v.ref); v.bits >= sharedText {
		if c.texts[start] {
			return
		}
		c.texts[start] = true
	}
	c.bytes += int(v.bits)
}

func (c *census) visit(v Value) {
	switch v.kind {
	case TableKind:
		c.table(v.Table())
	case FunctionKind:
		c.function(v.Function())
	default:
		c.bytes += threadBytes
		c.add(v.Thread().body)
		c.addAll(v.Thread().passing)
		c.activity(&v.Thread().parked)
	}
}

func (c *census) table(t *Table) {
	c.bytes += tableBytes + len(t.fields)*fieldBytes
	c.addAll(t.array)
	for _, f := range t.fields {
		c.add(f.key)
		c.add(f.value)
	}
	if t.Meta != nil {
		c.add(t.Meta.Value())
	}
}

func (c *census) function(f *Function) {
	c.bytes += functionBytes + len(f.upvalues)*valueBytes
	c.addAll(f.holds)
	for _, cell := range f.upvalues {
		c.add(*cell)
	}
	if f.Env != nil {
		c.add(f.Env.Value())
	}
}
