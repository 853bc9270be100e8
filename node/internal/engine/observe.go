package engine

import (
	"bytes"
	"slices"
	"time"
)

// This file is what SLOWLOG, MONITOR and ACL need of the engine.

// Lap returns the time since the last Lap, or since the batch began.
func (r *Runner) Lap() time.Duration {
	began := r.lap
	r.lap = r.table.Uptime()
	return r.lap - began
}

// Deferred returns how many calls wait for Resolve.
func (r *Runner) Deferred() int { return len(r.deferred) }

// maxTraced bounds the descriptions that one script or transaction leaves. Its later commands get none.
const maxTraced = 1 << 20

// A Describer appends a description of a command that a script calls in a database.
type Describer func(dst []byte, db int, words [][]byte) []byte

// tracer collects the commands of scripts. Storage may run a script several times, and only the last counts.
type tracer struct {
	describe Describer // nil unless somebody wants them
	traced   []byte
}

// Trace has the commands of scripts described from now on, or with nil no longer.
func (r *Runner) Trace(describe Describer) { r.ctx.tracer = tracer{describe: describe} }

// TakeTraced returns the descriptions so far, and forgets them.
func (r *Runner) TakeTraced() []byte {
	traced := r.ctx.traced
	r.ctx.traced = nil
	return traced
}

func (c *Context) trace(cmd *Command, args [][]byte) {
	if c.describe != nil && len(c.traced) < maxTraced {
		c.traced = c.describe(c.traced, c.DB, Call{cmd, args}.Words())
	}
}

// Words returns the words of the command's name, in capitals, and then the arguments.
func (call Call) Words() [][]byte { return append(bytes.Fields([]byte(call.cmd.Name)), call.args...) }

// Categories returns the command's ACL categories, such as @read.
func (cmd *Command) Categories() []string {
	return slices.DeleteFunc(cmd.categories(), func(category string) bool { return category == "" })
}
