package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/redis"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// values is a Reply that is not RESP, as a script's would not be. Any other kind of value panics.
type values struct {
	engine.Reply
	list []string
}

func (v *values) OK()               { v.list = append(v.list, "ok") }
func (v *values) Null()             { v.list = append(v.list, "nil") }
func (v *values) Error(line string) { v.list = append(v.list, strings.Fields(line)[0]) }
func (v *values) Int(n int64)       { v.list = append(v.list, fmt.Sprint(n)) }
func (v *values) Bulk(text []byte)  { v.list = append(v.list, string(text)) }
func (v *values) Array(n int)       { v.list = append(v.list, fmt.Sprint("list of ", n)) }
func (v *values) Len() int          { return len(v.list) }
func (v *values) Truncate(n int)    { v.list = v.list[:n] }

// program is a node and a caller, with no connection.
type program struct {
	engine.Caller
	*storage.Store
	t      *testing.T
	level  raftfsm.Level
	table  *engine.Table
	runner *engine.Runner
}

func (*program) Permit(*engine.Command, [][]byte) error { return nil }
func (*program) Ready(context.Context) error            { return nil }
func (*program) Peers() engine.Peers                    { return nil }
func (*program) ReadyNow() bool                         { return true }
func (p *program) Facts() engine.Facts                  { return engine.Facts{Level: p.level} }

func (p *program) Require(_ context.Context, level raftfsm.Level, feature string) error {
	if p.level < level {
		return engine.Failf("%s needs level %d", feature, level)
	}
	return nil
}

func start(t *testing.T, extra ...engine.Row) *program {
	store, err := storage.Open(storage.Options{CacheSize: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	p := &program{Store: store, t: t, level: raftfsm.Level1}
	p.table = engine.NewTable(slices.Concat(redis.Groups(), redis.PlainGroups(), []engine.Group{{Route: engine.Here, Rows: extra}})...)
	p.runner = p.table.NewRunner(t.Context(), p)
	p.runner.Attach(p)
	t.Cleanup(func() {
		if err := errors.Join(p.runner.Commit(), store.Close()); err != nil {
			t.Error(err)
		}
	})
	return p
}

func (p *program) admit(line string) (engine.Call, error) {
	return p.runner.Admit(p.table.Find(bytes.Fields([]byte(line))))
}

func (p *program) calls(lines string) (calls []engine.Call) {
	p.t.Helper()
	for line := range strings.SplitSeq(lines, ";") {
		call, err := p.admit(line)
		if err != nil {
			p.t.Fatal(err)
		}
		calls = append(calls, call)
	}
	return calls
}

func (p *program) expect(lines, want string) {
	p.t.Helper()
	var reply values
	for _, call := range p.calls(lines) {
		_ = p.runner.Run(call, &reply) // the reply shows it
	}
	if got := strings.Join(reply.list, ";"); got != want {
		p.t.Errorf("%s: got %q, want %q", lines, got, want)
	}
}

func TestCommandsRunWithNoConnectionAndNoRESP(t *testing.T) {
	p := start(t)
	p.expect("SET k v;INCR k;INCR n;MGET k n none", "ok;ERR;1;list of 3;v;1;nil")
	p.runner.Publish()
	if usage := p.table.Usage(); p.table.Calls() != 4 || usage.Hits != 2 || usage.Misses != 1 || usage.Errors["ERR"] != 1 {
		t.Errorf("%d calls, and %+v", p.table.Calls(), usage)
	}
}

func TestAStepThatMeetsALimitLeavesTheKeysAndTheDatabaseAsTheyWere(t *testing.T) {
	p := start(t)
	p.expect("SET k v", "ok")
	writes, err := p.runner.RunAll(p.calls("DEL k;SELECT 1;SETRANGE long 67108864 x"), new(values), func() {})
	if refusal, ok := errors.AsType[*admin.Error](err); !writes || !ok || refusal.Code != engine.CodeExecAbort {
		t.Errorf("writes: %v; error: %v", writes, err)
	}
	p.expect("GET k", "v")
}

func TestARowWaitsForItsLevel(t *testing.T) {
	p := start(t, engine.Row{Name: "NEW", Level: raftfsm.Level2, Run: func(c *engine.Context, _ [][]byte) error { return c.OK(nil) }})
	if _, err := p.admit("NEW"); err == nil || !strings.Contains(err.Error(), "NEW needs level 2") {
		t.Errorf("below the level: %v", err)
	}
	p.level = raftfsm.Level2
	p.expect("NEW", "ok")
}

func TestStorageErrorsGetTheirCodes(t *testing.T) {
	cmd := start(t).calls("INCR n")[0].Command()
	for cause, want := range map[error]admin.Code{
		storage.ErrOutOfMemory: admin.OutOfMemory, storage.ErrDiskFull: admin.DiskFull, storage.ErrLoading: admin.Loading,
		storage.ErrTooLarge: admin.Failed, os.ErrPermission: admin.IOError,
	} {
		if got := cmd.Explain(fmt.Errorf("%w: details", cause)); got.Code != want {
			t.Errorf("%v: got %s, want %s", cause, got.Code, want)
		}
	}
}
