package lua

import (
	"iter"
	"slices"
)

// Thread is a coroutine. It runs on a goroutine of its own, but never beside its resumer.
type Thread struct {
	body    Value
	status  string
	parked  activity // its own while it is suspended, and its resumer's while it runs
	passing []Value  // to it, or from it
	failure *Error
	next    func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool
	mark    uint32
}

// The states of a Thread, as coroutine.status names them.
const (
	suspended = "suspended"
	running   = "running"
	normal    = "normal" // it has resumed another
	dead      = "dead"
)

// stopped is the panic that unwinds a Thread which will never be resumed.
type stopped struct{}

// NewThread is coroutine.create.
func (m *Machine) NewThread(body Value) *Thread {
	m.Grow(threadBytes)
	return &Thread{body: body, status: suspended}
}

// Status is coroutine.status.
func (t *Thread) Status() string { return t.status }

// Running returns nil outside a coroutine.
func (m *Machine) Running() *Thread { return m.running }

// Resume runs a Thread until it yields or ends, and returns the values that it passes.
func (m *Machine) Resume(t *Thread, args []Value) ([]Value, *Error) {
	if t.status != suspended {
		return nil, &Error{Value: String("cannot resume " + t.status + " coroutine")}
	}
	if t.next == nil {
		t.next, t.stop = iter.Pull(func(yield func(struct{}) bool) { m.runThread(t, yield) })
		t.parked.depth, m.threads = m.depth, append(m.threads, t)
	}
	resumer := m.running
	if resumer != nil {
		resumer.status = normal
	}
	t.passing, t.status, m.running = slices.Clone(args), running, t
	t.parked, m.activity = m.activity, t.parked
	_, alive := t.next()
	t.parked, m.activity = m.activity, t.parked
	t.status, m.running = suspended, resumer
	if resumer != nil {
		resumer.status = running
	}
	if !alive {
		m.Work(len(m.threads) / bytesPerStep)
		m.threads = slices.DeleteFunc(m.threads, func(other *Thread) bool { return other == t })
		defer func() { *t = Thread{status: dead, mark: t.mark} }() // no census would count what it held
	}
	return t.passing, t.failure
}

func (m *Machine) runThread(t *Thread, yield func(struct{}) bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (stopped{}) {
			panic(cause) // it goes on in the resumer
		}
	}()
	t.yield = yield
	t.failure = m.Protect(func() { m.Call(t.body, t.passing...) })
	t.passing = m.stack
}

// Yield is coroutine.yield, and returns the arguments of the next Resume.
func (m *Machine) Yield(values []Value) []Value {
	t := m.running
	if t == nil {
		m.fault("attempt to yield across metamethod/C-call boundary")
	}
	t.passing = values
	if !t.yield(struct{}{}) {
		panic(stopped{})
	}
	return t.passing
}

func (m *Machine) endThreads() {
	for _, t := range m.threads {
		t.stop()
		t.status = dead
	}
	m.threads, m.running = nil, nil
}
