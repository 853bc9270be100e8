package scripting

import (
	"strings"

	"github.com/sluicedb/sluice/internal/lua"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// maxReplyDepth ends a table that holds itself.
const maxReplyDepth = 1000

// replier writes what a script has returned. It uses no metatable, so it runs no code of the script's.
type replier struct {
	*sandbox
	out     engine.Reply
	counted int // the length of out that counts as the script's memory
}

func (box *sandbox) reply(v lua.Value) {
	out := box.run.c.Out
	(&replier{box, out, out.Len()}).value(v, 0)
}

// oneLine keeps a script's text from ending the line that it is sent in.
var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

func (r *replier) value(v lua.Value, depth int) {
	r.m.Work(1)
	r.m.Keep(r.out.Len() - r.counted) // tables that share their parts can make a reply far larger than themselves
	r.counted = r.out.Len()
	switch kind := v.Kind(); {
	case kind == lua.StringKind:
		r.m.Read(len(v.Text()))
		r.out.BulkString(v.Text())
	case kind == lua.NumberKind:
		r.out.Int(lua.Truncate(v.Float()))
	case kind == lua.BoolKind && r.run.resp3:
		r.out.Bool(v.True())
	case kind == lua.BoolKind && v.True():
		r.out.Int(1)
	case kind != lua.TableKind:
		r.out.Null()
	case depth == maxReplyDepth:
		r.run.c.ReplyError("ERR reached lua stack limit")
	default:
		r.table(v.Table(), depth+1)
	}
}

func textField(t *lua.Table, name string) (string, bool) {
	if v := t.Field(name); v.Kind() == lua.StringKind {
		return v.Text(), true
	}
	return "", false
}

func (r *replier) table(t *lua.Table, depth int) {
	if r.scalar(t) {
		return
	}
	if entries := t.Field("map").Table(); entries != nil {
		r.out.Map(size(entries))
		for key, value := range entries.All {
			r.value(key, depth)
			r.value(value, depth)
		}
		return
	}
	if members := t.Field("set").Table(); members != nil {
		r.out.Set(size(members))
		for member := range members.All {
			r.value(member, depth)
		}
		return
	}
	n := 0
	for !t.At(n + 1).IsNil() {
		n++
	}
	r.out.Array(n)
	for i := range n {
		r.value(t.At(i+1), depth)
	}
}

func size(t *lua.Table) (n int) {
	for range t.All {
		n++
	}
	return n
}

// scalar writes a table that stands for one value, and reports whether it is one.
func (r *replier) scalar(t *lua.Table) bool {
	if line, ok := textField(t, "err"); ok {
		r.run.c.ReplyError(line[:min(len(line), maxErrorText)])
	} else if line, ok := textField(t, "ok"); ok {
		r.out.Status(oneLine.Replace(line))
	} else if number := t.Field("double"); number.Kind() == lua.NumberKind {
		r.out.Double(number.Float())
	} else if digits, ok := textField(t, "big_number"); ok {
		r.out.BigNumber(oneLine.Replace(digits))
	} else {
		return r.verbatim(t.Field("verbatim_string").Table())
	}
	return true
}

func (r *replier) verbatim(t *lua.Table) bool {
	if t == nil {
		return false
	}
	format, hasFormat := textField(t, "format")
	text, hasText := textField(t, "string")
	if hasFormat && hasText {
		r.out.Formatted((format[:min(len(format), 3)] + "   ")[:3], text)
	}
	return hasFormat && hasText
}
