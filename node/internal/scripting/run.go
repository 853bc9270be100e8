package scripting

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/internal/lua"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// stepsPerCell is how many of Lua's steps count as one cell of storage's work. A script that
// overspends that budget starts again outside the database's lock.
const stepsPerCell = 4

// moment is how long a script runs before anyone can see or end it.
const moment = time.Millisecond

// call is what a run is of.
type call struct {
	name     string // a script's digest, or a function's name
	readOnly bool
	command  [][]byte      // of an FCALL
	limit    time.Duration // zero means that of all scripts
}

// run is one execution of a script, and the lua.Host that bounds it.
type run struct {
	call
	c      *engine.Context
	roster *roster
	resp3  bool // redis.setresp has asked for that
	held   int64

	began  time.Time
	listed bool // it has become slow, and is on the roster
	killed atomic.Bool
}

// ended is the panic that ends a run, which is then rolled back. A script cannot catch it.
type ended struct{ error }

func (r *run) end(format string, args ...any) {
	panic(ended{engine.Limit(engine.Failf("%s, and none of its writes has taken effect. script: %s", fmt.Sprintf(format, args...), r.name))})
}

// Check implements lua.Host.
func (r *run) Check(steps int) {
	r.c.Session.Spend(steps / stepsPerCell)
	r.checkClock()
}

// checkClock also follows each command, which may take any time for its few steps.
func (r *run) checkClock() {
	age := time.Since(r.began)
	if age < moment {
		return
	}
	if !r.listed {
		r.roster.add(r)
	}
	switch {
	case r.killed.Load():
		r.end("Script killed by user with SCRIPT KILL")
	case r.c.Lifetime.Err() != nil:
		r.end("the script was ended because its node is stopping")
	case r.limit > 0 && age > r.limit:
		r.end("FUNCTION LOAD timeout")
	case age > r.roster.Time:
		r.end("the script ran for longer than --script-time, which is %v", r.roster.Time)
	}
}

// Hold implements lua.Host.
func (r *run) Hold(bytes int) {
	all := r.roster.held.Add(int64(bytes) - r.held)
	r.held = int64(bytes)
	if all > r.roster.Memory {
		r.end("the running scripts need more than --script-memory, which is %d MiB", r.roster.Memory>>20)
	}
}

// roster is the runs that have been going for more than a moment, and the memory that all hold.
type roster struct {
	Limits
	held atomic.Int64

	mu   sync.Mutex
	slow map[*run]struct{}
}

func (all *roster) add(r *run) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.slow == nil {
		all.slow = map[*run]struct{}{}
	}
	r.listed, all.slow[r] = true, struct{}{}
}

func (all *roster) remove(r *run) {
	if r.held != 0 {
		all.held.Add(-r.held)
	}
	if r.listed {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.slow, r)
	}
}

// killable is how long a script has run before SCRIPT KILL ends it. Others would end ordinary scripts that happen to be running.
const killable = 10 * time.Millisecond

func (all *roster) killAll() (killed int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for r := range all.slow {
		if time.Since(r.began) > killable {
			r.killed.Store(true)
			killed++
		}
	}
	return killed
}

// describeFunction writes one function that is running, or null.
func (all *roster) describeFunction(out engine.Reply) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for r := range all.slow {
		if r.command != nil {
			out.Map(3)
			engine.TextField(out, "name", r.name)
			out.BulkString("command")
			engine.Bulks(out, r.command)
			engine.IntField(out, "duration_ms", time.Since(r.began).Milliseconds())
			return
		}
	}
	out.Null()
}

// within runs work in a sandbox. It returns what the script has raised, or why it was ended.
func (s *Scripts) within(c *engine.Context, what call, work func(*sandbox)) (raised *lua.Error, err error) {
	box, _ := s.sandboxes.Get().(*sandbox)
	box.run = &run{call: what, c: c, roster: &s.running, began: time.Now()}
	box.m.Reset(box.run)
	finished := false
	defer func() { // also if storage abandons the step
		s.running.remove(box.run)
		box.tidy(finished)
		s.sandboxes.Put(box)
		if finished {
			return
		}
		cause := recover()
		end, isEnd := cause.(ended)
		if !isEnd {
			panic(cause)
		}
		err = end.error
	}()
	raised = box.m.Protect(func() { work(box) })
	finished = true
	return raised, nil
}

// run is the handler of a script, whose work writes the reply.
func (s *Scripts) run(c *engine.Context, what call, work func(*sandbox)) error {
	return c.Nest(func() error {
		start := c.Out.Len()
		raised, err := s.within(c, what, work)
		if raised != nil {
			c.Out.Truncate(start)
			c.ReplyError(errorText(raised) + " script: " + what.name + errorPlace(raised))
		}
		return err
	})
}

// maxErrorText leaves room in an error reply for where it was raised.
const maxErrorText = 3 << 10

// errorText begins with a code.
func errorText(raised *lua.Error) string {
	text := "ERR " + raised.Value.String()
	if t := raised.Value.Table(); t != nil {
		var ok bool
		text, ok = t.Field("err").ToText()
		if !ok {
			text = "ERR unknown error"
		}
	}
	return strings.TrimPrefix(text[:min(len(text), maxErrorText)], "-")
}

func errorPlace(raised *lua.Error) string {
	if raised.Source == "" {
		return ""
	}
	return fmt.Sprintf(", on @%s:%d.", raised.Source, raised.Line)
}
