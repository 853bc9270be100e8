package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/storage"
)

// A job is commands that one client has sent to the decider together: some that followed each other
// in a pipeline, each of which stands or falls by itself, or those of one transaction.
//
//	flags, watched keys, then for each command: database, name, arguments
//
// Its reply is a verdict, and then a tape of the commands' replies. Those of a pipeline may end early.
type job struct {
	runner      *Runner
	nests       bool // see Reply.NestsPairs
	transaction bool
	spelled     bool // the caller has done what it can about a verdictLacks
	watched     []storage.WatchedKey
	calls       []placed
	plan        Plan // of all of them
	// limits is, by the index of a call, the limit that it has met. Such a call has had no effect, so it can
	// fail in the same way when the job is run again. A script that was killed would otherwise start over.
	limits map[int]error
}

// placed is a call with the database that it finds selected.
type placed struct {
	Call
	db int
}

// The flags of a job, and the verdicts. They are on the wire.
const (
	jobNests       = 1
	jobTransaction = 2
	jobSpelled     = 4

	verdictRan     = 1
	verdictChanged = 2 // a watched key has
	verdictFailed  = 3 // the transaction as a whole, with the code and the message that follow
	verdictLacks   = 4 // something that a call refers to, so nothing has been run; see Referrer
)

func (j *job) encode() []byte {
	var flags byte
	if j.nests {
		flags |= jobNests
	}
	if j.transaction {
		flags |= jobTransaction
	}
	if j.spelled {
		flags |= jobSpelled
	}
	body := binary.AppendUvarint([]byte{flags}, uint64(len(j.watched)))
	for _, w := range j.watched {
		body = binary.AppendUvarint(append(w.ID.Append(body), byte(countTrue(w.Live))), uint64(w.Cells))
	}
	for _, call := range j.calls {
		body = codec.AppendBytes(append(body, byte(call.db)), []byte(call.cmd.Name))
		body = binary.AppendUvarint(body, uint64(len(call.args)))
		for _, arg := range call.args {
			body = codec.AppendLongBytes(body, arg)
		}
	}
	return body
}

// Judge reads the commands that other nodes send to the decider. It is for one goroutine, as are its jobs.
type Judge struct{ runner *Runner }

// NewJudge returns a Judge whose commands are counted where they were called, and not in this Table.
func (t *Table) NewJudge(lifetime context.Context, node Node) Judge {
	r := t.NewRunner(lifetime, nil)
	r.node, r.judges = node, true
	return Judge{r}
}

// Parse implements part of decision.World. An empty body has no command.
func (judge Judge) Parse(body []byte) (decision.Job, error) {
	j := &job{runner: judge.runner, limits: map[int]error{}}
	if len(body) == 0 {
		return j, nil
	}
	r := codec.NewReader(body)
	flags := r.Byte()
	j.nests, j.transaction, j.spelled = flags&jobNests != 0, flags&jobTransaction != 0, flags&jobSpelled != 0
	for range r.Count(4) {
		w := storage.WatchedKey{ID: crdt.ReadKeyID(&r), Live: r.Byte() != 0, Cells: int(r.Uvarint())}
		j.watched, j.plan.Keys = append(j.watched, w), append(j.plan.Keys, w.ID)
	}
	for r.More() {
		db, name := int(r.Byte()), r.Bytes()
		args := make([][]byte, r.Count(1))
		for i := range args {
			args[i] = r.Bytes()
		}
		cmd, _ := j.runner.table.Find(bytes.Split(name, []byte(" ")))
		if cmd == nil || cmd.Route != ToKeys || len(args) < cmd.minArgs || db >= crdt.Databases {
			return nil, fmt.Errorf("it does not know %.64q in that form; run the same release on every node", name)
		}
		j.calls, j.plan.DB = append(j.calls, placed{Call{cmd, args}, db}), db
		j.plan.add(Call{cmd, args})
	}
	return j, r.Err()
}

// Intent implements decision.Job.
func (j *job) Intent() storage.Intent { return j.plan.Intent }

// spell follows a verdictLacks.
func (j *job) spell(table *Table) {
	j.spelled, j.calls = true, slices.Clone(j.calls)
	for i, call := range j.calls {
		if call.cmd.Refers == nil {
			continue
		}
		if words := call.cmd.Refers.Spell(call.args); words != nil {
			j.calls[i].cmd, j.calls[i].args = table.Find(words)
		}
	}
}

func (call placed) lacks() bool { return call.cmd.Refers != nil && call.cmd.Refers.Lacks(call.args) }

// Run implements decision.Job.
func (j *job) Run(trial *storage.Trial, have crdt.Vector) []byte {
	if !j.spelled && slices.ContainsFunc(j.calls, placed.lacks) {
		return []byte{verdictLacks}
	}
	r, out := j.runner, &tape{nests: j.nests}
	r.findFacts()
	r.ctx.Session = trial.Session()
	defer func() { r.ctx, r.tally.counts = Context{Lifetime: r.ctx.Lifetime, runner: r}, r.tally.counts[:0] }()
	if j.transaction {
		j.runTogether(out, have)
		return out.bytes
	}
	out.tag(verdictRan)
	for i, call := range j.calls {
		if i > 0 && (max(trial.Size(), out.Len()) > decision.FullBatch || trial.Long()) {
			break
		}
		start, plan := out.Len(), Plan{DB: call.db}
		plan.add(call.Call)
		if err := trial.Session().Atomically(plan.Intent, func() error { return j.runOne(i, out) }); err != nil {
			out.Truncate(start)
			r.ctx.outgoing = nil
			out.Error(call.cmd.Explain(err).Error())
			j.endReply(out)
		}
	}
	return out.bytes
}

func (j *job) runOne(i int, out *tape) error {
	defer j.endReply(out)
	call := j.calls[i]
	if err := j.limits[i]; err != nil {
		out.Error(call.cmd.Explain(err).Error())
		return err
	}
	j.runner.ctx.DB = call.db
	err := j.runner.Run(call.Call, out)
	if errors.As(err, new(limitError)) {
		j.limits[i] = err
	}
	return err
}

// endReply closes a reply with the keys that its command has found and missed, and the messages that it has published.
func (j *job) endReply(out *tape) {
	c := &j.runner.ctx
	out.number(tagEnd, uint64(c.hits))
	out.bytes = codec.AppendLongBytes(binary.AppendUvarint(out.bytes, uint64(c.misses)), c.outgoing)
	c.hits, c.misses, c.outgoing = 0, 0, c.outgoing[:0]
}

var errChanged = errors.New("a watched key has changed")

func (j *job) runTogether(out *tape, have crdt.Vector) {
	session := j.runner.ctx.Session
	out.tag(verdictRan)
	err := session.Atomically(j.plan.Intent, func() error {
		changed, err := session.ChangedSince(j.watched, have)
		if changed {
			return errChanged
		}
		for i := 0; i < len(j.calls) && err == nil; i++ {
			err = j.runner.dooms(j.calls[i].Call, j.runOne(i, out), j.plan.Writes)
		}
		return err
	})
	switch {
	case errors.Is(err, errChanged):
		out.bytes = []byte{verdictChanged}
	case err != nil:
		failure := (&Command{Row: Row{Traits: Reads}}).Explain(err)
		out.bytes = append(codec.AppendBytes([]byte{verdictFailed}, []byte(failure.Code)), failure.Message...)
	}
}
