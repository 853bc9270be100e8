package sequence

// Step is where an atomic step began.
type Step struct {
	mutations uint64
	bodySize  int
	changes   uint64
}

// InStep reports whether an atomic step is running.
func (s *Sequencer) InStep() bool { return s.inStep }

// BeginStep keeps the open frame open, whatever its size, until EndStep. Nothing may seal it meanwhile.
func (s *Sequencer) BeginStep() Step {
	s.inStep = true
	return Step{mutations: s.open.Count, bodySize: len(s.open.Body), changes: s.changes}
}

// RollBack takes back the edits of the running step. Nobody else has seen them, since its frame
// is still open, so the next write may take their dots.
func (s *Sequencer) RollBack(to Step) {
	s.rollBack(to)
	s.changes = to.changes
}

func (p *pen) rollBack(to Step) {
	p.joint.Clear()
	p.open.Count, p.open.Body = to.mutations, p.open.Body[:to.bodySize]
	if cap(p.open.Body) > 4*frameTarget {
		p.open.Body = append([]byte(nil), p.open.Body...)
	}
}

// EndStep lets the open frame be sealed again.
func (s *Sequencer) EndStep() {
	s.inStep = false
	s.endEdit()
	s.sealIfLong()
}
