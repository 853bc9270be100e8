package lua

import "strings"

// What things take in memory, roughly.
const (
	valueBytes    = 32 // with the spare room of a slice
	fieldBytes    = 96
	tableBytes    = 96
	functionBytes = 128
	threadBytes   = 16 << 10
	depthBytes    = 256
	frameBytes    = 112
)

const (
	// WorkPerCheck is how many steps lie between two calls of Host.Check. A step is about one statement.
	WorkPerCheck = 1024
	// bytesPerStep is how many bytes can be copied or compared in the time of a step.
	bytesPerStep = 128
	// firstMeasure is how much a script may allocate before anyone asks what it holds.
	firstMeasure = 1 << 20
	// keptValues is the largest stack that outlasts a run.
	keptValues = 4096
)

// Host bounds a script. Either method ends it by a panic, after which the Machine needs Reset.
type Host interface {
	// Check hears of the steps since the last call.
	Check(steps int)
	// Hold says how many bytes the script holds, or is about to.
	Hold(bytes int)
}

// meter counts what a run does.
type meter struct {
	host      Host
	fuel      int // steps until the next check
	credit    int // bytes until the next measure
	allocated int // bytes in this run
	kept      int // bytes that no census finds
	marking   uint32
}

// Reset ends whatever the Machine was doing, and has a Host bound what it does next.
func (m *Machine) Reset(host Host) {
	m.endThreads()
	if cap(m.stack) > keptValues || len(m.frames) > keptValues {
		m.activity = activity{}
	}
	clear(m.stack[:cap(m.stack)])
	m.stack, m.calls, m.depth = m.stack[:0], 0, 0
	m.host, m.fuel, m.credit, m.allocated, m.kept = host, WorkPerCheck, firstMeasure, 0, 0
}

// Work counts steps.
func (m *Machine) Work(steps int) {
	m.fuel -= steps
	if m.fuel < 0 {
		m.check()
	}
}

func (m *Machine) check() {
	done := WorkPerCheck - m.fuel
	m.fuel = WorkPerCheck
	m.host.Check(done)
}

// Read counts the work of looking through some bytes.
func (m *Machine) Read(bytes int) { m.Work(bytes / bytesPerStep) }

// Grow comes before an allocation.
func (m *Machine) Grow(bytes int) {
	m.credit, m.allocated = m.credit-bytes, m.allocated+bytes
	if m.credit < 0 {
		m.measure(bytes)
	}
}

// Allocated returns the bytes of all that this run has made, garbage included.
func (m *Machine) Allocated() int { return m.allocated }

// NewString returns a copy of some bytes.
func (m *Machine) NewString(text []byte) Value {
	m.Grow(len(text))
	m.Read(len(text))
	return String(string(text))
}

// Own counts a string that has just been made.
func (m *Machine) Own(text string) Value {
	m.Grow(len(text))
	m.Read(len(text))
	return String(text)
}

// Part returns a part of a string as one of its own, which does not keep the rest in memory.
func (m *Machine) Part(text string) Value {
	m.Own(text)
	return String(strings.Clone(text))
}

// NewTable returns an empty table, with room for some values in its array.
func (m *Machine) NewTable(room int) *Table {
	m.Grow(tableBytes + room*valueBytes)
	return &Table{array: make([]Value, 0, room)}
}

// Keep is Grow for memory that no value leads to. It counts until the run ends, or a Keep of the negative.
func (m *Machine) Keep(bytes int) {
	m.kept += bytes
	if bytes > 0 {
		m.Grow(bytes)
	}
}

// measure tells the Host what the script holds, and lets that grow by a quarter before it looks again.
func (m *Machine) measure(coming int) {
	held := m.Held() + coming
	m.credit = max(held/4, firstMeasure)
	m.host.Hold(held + m.credit)
}

// Held finds the bytes that the script still holds, as a collector would, since most of what it allocates is soon garbage.
func (m *Machine) Held() int {
	m.marking++
	c := census{mark: m.marking, texts: map[*byte]bool{}, bytes: m.kept}
	c.activity(&m.activity)
	for _, t := range m.threads {
		c.add(t.Value())
	}
	for len(c.pending) > 0 {
		last := c.pending[len(c.pending)-1]
		c.pending = c.pending[:len(c.pending)-1]
		c.visit(last)
	}
	m.Work(c.values / 4)
	return c.bytes
}
