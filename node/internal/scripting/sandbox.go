package scripting

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/sluicedb/sluice/internal/double"
	"github.com/sluicedb/sluice/internal/lua"
	"github.com/sluicedb/sluice/internal/lualib"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// The Redis whose scripting this follows.
const (
	redisVersion       = "7.2.4"
	redisVersionNumber = 7<<16 | 2<<8 | 4
)

// sandbox is a Lua machine with Redis's API. Its globals are frozen, so a script leaves nothing in it for the next.
type sandbox struct {
	m       *lua.Machine
	library *lualib.Library
	log     *slog.Logger
	run     *run // nil between two

	instances map[*library]*registry // the functions of the libraries that have been run here
	allocated int                    // by all runs since those were made
	loading   *registry              // nil unless a library's code is running

	words   [][]byte // of the command at hand; they lie in text
	text    []byte
	replies valueReply
}

func newSandbox(s *Scripts) *sandbox {
	box := &sandbox{m: lua.New(), log: s.log}
	box.library = lualib.Open(box.m)
	api := lua.Register(new(lua.Table), map[string]lua.Native{
		"call": box.commander(true), "pcall": box.commander(false), "setresp": box.setResp, "log": box.logLine,
		"error_reply": errorReply, "status_reply": statusReply, "sha1hex": sha1hex, "acl_check_cmd": box.mayCall,
		"register_function": box.registerFunction, "set_repl": setRepl,
		"replicate_commands": func(m *lua.Machine, _ lua.Args) { m.Push(lua.Bool(true)) },
	})
	for name, n := range map[string]int{
		"LOG_DEBUG": 0, "LOG_VERBOSE": 1, "LOG_NOTICE": 2, "LOG_WARNING": 3, "REDIS_VERSION_NUM": redisVersionNumber,
		"REPL_NONE": 0, "REPL_AOF": 1, "REPL_SLAVE": 2, "REPL_REPLICA": 2, "REPL_ALL": replicateAll,
	} {
		api.SetField(name, lua.Int(n))
	}
	api.SetField("REDIS_VERSION", lua.String(redisVersion))
	g := box.m.Globals
	g.SetField("redis", api.Value())
	g.SetField("server", api.Value()) // Valkey's name for it
	g.SetField("os", lua.Register(new(lua.Table), map[string]lua.Native{"clock": func(m *lua.Machine, _ lua.Args) {
		m.Push(lua.Number(time.Since(s.started).Seconds()))
	}}).Value())
	g.Meta = lua.Register(new(lua.Table), map[string]lua.Native{"__index": func(m *lua.Machine, args lua.Args) {
		m.Failf("Script attempted to access nonexistent global variable '%s'", args.Get(2))
	}})
	g.Freeze()
	return box
}

// keptBytes is the most that a sandbox keeps of a command's words.
const keptBytes = 64 << 10

// maxAllocated bounds what the variables of a sandbox's libraries can have gathered, since nothing counts them between runs.
const maxAllocated = 8 << 20

// tidy follows each run. One that did not finish may have left a library's variables half changed.
func (box *sandbox) tidy(finished bool) {
	box.allocated += box.m.Allocated()
	if !finished || box.allocated > maxAllocated {
		box.instances, box.allocated = nil, 0
	}
	box.m.Reset(nil)
	box.library.Reset()
	box.m.Globals.SetField("KEYS", lua.Nil)
	box.m.Globals.SetField("ARGV", lua.Nil)
	box.run, box.loading, box.replies = nil, nil, valueReply{open: box.replies.open[:0]}
	if cap(box.text) > keptBytes || cap(box.words) > keptBytes/32 {
		box.words, box.text = nil, nil
	}
}

// pushStrings pushes a table of some words.
func (box *sandbox) pushStrings(words [][]byte) lua.Value {
	t := box.m.NewTable(len(words))
	box.m.Push(t.Value())
	for _, word := range words {
		t.Append(box.m.NewString(word))
	}
	return t.Value()
}

func (box *sandbox) eval(s *script, keys, args [][]byte) {
	box.m.Globals.SetField("KEYS", box.pushStrings(keys))
	box.m.Globals.SetField("ARGV", box.pushStrings(args))
	box.reply(box.m.Call1(box.m.Load(s.proto)))
}

// errorTable returns {err = line}.
func errorTable(m *lua.Machine, line string) lua.Value { return tableOf(m, "err", m.Own(line)) }

func tableOf(m *lua.Machine, name string, value lua.Value) lua.Value {
	t := m.NewTable(0)
	m.Set(t, lua.String(name), value)
	return t.Value()
}

// refuse raises the error of a function of the API.
func refuse(m *lua.Machine, message string) { m.Raise(errorTable(m, "ERR "+message)) }

// commander returns redis.call, which raises an error reply, or redis.pcall, which returns it.
func (box *sandbox) commander(raises bool) lua.Native {
	return func(m *lua.Machine, args lua.Args) {
		if box.loading != nil {
			m.Failf("a library cannot call commands while it loads")
		}
		top := m.Top()
		err := box.command(args)
		if err == nil {
			return
		}
		m.Drop(top)
		if raises {
			m.Raise(errorTable(m, err.Error()))
		}
		m.Push(errorTable(m, err.Error()))
	}
}

// commandSteps is what a command counts for, beside its words and the cells of large keys.
const commandSteps = 32

// command pushes the reply.
func (box *sandbox) command(args lua.Args) error {
	r := box.run
	cmd, rest, err := box.find(args)
	switch {
	case err != nil:
		return err
	case cmd == nil:
		return engine.Failf("Unknown Redis command called from script")
	case !cmd.Takes(rest):
		return engine.Failf("Wrong number of args calling Redis command from script")
	case !cmd.FitsScript():
		return engine.Failf("This Redis command is not allowed from script")
	case r.readOnly && cmd.Has(engine.Writes|engine.Publishes):
		return engine.Failf("Write commands are not allowed from read-only scripts.")
	}
	box.replies.begin(box.m, r.resp3)
	fatal, err := r.c.RunNested(cmd, rest, &box.replies)
	if fatal {
		panic(ended{err})
	}
	r.checkClock()
	return err
}

// find returns the command that some values spell, and the words after its name.
func (box *sandbox) find(args lua.Args) (*engine.Command, [][]byte, error) {
	const numberBytes = 32
	if args.Len() == 0 {
		return nil, nil, engine.Failf("Please specify at least one argument for this redis lib call")
	}
	size := 0
	for _, v := range args.From(1) {
		size += numberBytes
		if v.Kind() == lua.StringKind {
			size += len(v.Text())
		}
	}
	box.m.Work(commandSteps + 2*args.Len())
	box.m.Read(size)
	if size > cap(box.text) {
		box.m.Keep(size - cap(box.text))
		box.text = make([]byte, 0, size)
	}
	text, words := box.text[:0], box.words[:0]
	for _, v := range args.From(1) {
		start := len(text)
		switch v.Kind() {
		case lua.StringKind:
			text = append(text, v.Text()...)
		case lua.NumberKind:
			text = double.Append(text, v.Float())
		default:
			return nil, nil, engine.Failf("Lua redis lib command arguments must be strings or integers")
		}
		if len(text)-start > engine.MaxArgument {
			box.run.end("the script gave a command an argument of more than %d MiB", engine.MaxArgument>>20)
		}
		words = append(words, text[start:len(text):len(text)])
	}
	box.words = words
	cmd, rest := box.run.c.Find(words)
	return cmd, rest, nil
}

// mayCall is redis.acl_check_cmd.
func (box *sandbox) mayCall(m *lua.Machine, args lua.Args) {
	cmd, _, err := box.find(args)
	if err != nil {
		m.Raise(errorTable(m, err.Error()))
	} else if cmd == nil {
		refuse(m, "Invalid command passed to redis.acl_check_cmd()")
	}
	m.Push(lua.Bool(!cmd.Has(engine.AdminOnly)))
}

func (box *sandbox) setResp(m *lua.Machine, args lua.Args) {
	if args.Len() != 1 {
		refuse(m, "redis.setresp() requires one argument.")
	}
	version, _ := args.Get(1).ToNumber()
	if version != 2 && version != 3 {
		refuse(m, "RESP version must be 2 or 3.")
	}
	box.run.resp3 = version == 3
}

// maxLogLine bounds what a script can put in one line of the log.
const maxLogLine = 1024

func (box *sandbox) logLine(m *lua.Machine, args lua.Args) {
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	level, isNumber := args.Get(1).ToNumber()
	switch {
	case args.Len() < 2:
		refuse(m, "redis.log() requires two arguments or more.")
	case !isNumber:
		refuse(m, "First argument must be a number (log level).")
	case !(level >= 0 && level < float64(len(levels))):
		refuse(m, "Invalid log level.")
	}
	var parts []string
	for _, v := range args.From(2) {
		if text, ok := v.ToText(); ok {
			parts = append(parts, text[:min(len(text), maxLogLine)])
		}
	}
	line := strings.Join(parts, " ")
	m.Work(commandSteps + len(line)/8)
	box.log.Log(context.Background(), levels[int(level)], "a script says", "script", box.run.name, "text", line[:min(len(line), maxLogLine)])
}

func errorReply(m *lua.Machine, args lua.Args) {
	if args.Len() != 1 || args.Get(1).Kind() != lua.StringKind {
		m.Push(errorTable(m, "ERR wrong number or type of arguments"))
		return
	}
	line := strings.Trim(strings.TrimPrefix(args.Text(1), "-"), "\r\n")
	if !strings.Contains(line, " ") { // so its first word is no code
		line = "ERR " + line
	}
	m.Push(errorTable(m, line))
}

func statusReply(m *lua.Machine, args lua.Args) {
	if args.Len() != 1 || args.Get(1).Kind() != lua.StringKind {
		m.Push(errorTable(m, "ERR wrong number or type of arguments"))
		return
	}
	m.Push(tableOf(m, "ok", args.Get(1)))
}

func sha1hex(m *lua.Machine, args lua.Args) {
	if args.Len() != 1 {
		refuse(m, "wrong number of arguments")
	}
	text, _ := args.Get(1).ToText()
	m.Work(len(text) / 16)
	m.Push(m.Own(digestOf([]byte(text))))
}

const replicateAll = 3

// setRepl only checks its argument. Every write goes to every node, since replicas that differed could not be merged.
func setRepl(m *lua.Machine, args lua.Args) {
	if args.Len() != 1 {
		refuse(m, "redis.set_repl() requires one argument.")
	}
	if mode, _ := args.Get(1).ToNumber(); lua.Truncate(mode)&^replicateAll != 0 {
		refuse(m, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
}
