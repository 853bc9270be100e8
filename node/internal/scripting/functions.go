package scripting

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/internal/lua"
	"github.com/sluicedb/sluice/internal/rdb"
	"github.com/sluicedb/sluice/node/internal/engine"
)

func planLibraries(step *engine.Plan, _ [][]byte) { step.Keys = append(step.Keys, crdt.Libraries) }

// owner returns the library that has a function, or nil.
func owner(all []*library, name string) (*library, function) {
	for _, l := range all {
		if i := find(l.functions, name); i >= 0 {
			return l, l.functions[i]
		}
	}
	return nil, function{}
}

func (s *Scripts) fcall(readOnly bool) engine.Handler {
	return func(c *engine.Context, words [][]byte) error {
		all, err := s.stored(c)
		if err != nil {
			return err
		}
		l, f := owner(all, string(words[0]))
		if l == nil {
			return engine.Failf("Function not found")
		}
		keys, args, err := splitArguments(words[1:], engine.Failf("Bad number of keys provided"))
		if err != nil {
			return err
		}
		if readOnly && f.flags&noWrites == 0 {
			return errNeedsWrite
		}
		what := call{name: f.name, readOnly: f.flags&noWrites != 0, command: append([][]byte{[]byte("fcall")}, words...)}
		return s.run(c, what, func(box *sandbox) {
			box.reply(box.m.Call1(box.callback(l, f.name), box.pushStrings(keys), box.pushStrings(args)))
		})
	}
}

// install stores some libraries beside the others.
func (s *Scripts) install(c *engine.Context, added []*library, replace bool) error {
	all, err := s.stored(c)
	if err != nil {
		return err
	}
	for _, l := range added {
		others := slices.DeleteFunc(slices.Clone(all), func(other *library) bool { return other.name == l.name })
		if len(others) < len(all) && !replace {
			return engine.Failf("Library '%s' already exists", l.name)
		}
		for _, f := range l.functions {
			if rival, _ := owner(others, f.name); rival != nil {
				return engine.Failf("Function %s already exists", f.name)
			}
		}
		all = append(others, l) //nolint:gocritic // others is a copy
	}
	size := 0
	for _, l := range all {
		size += len(l.code)
	}
	if size > maxLibraryCode {
		return engine.Limit(engine.Failf("all libraries together may have %d MiB of code; delete some", maxLibraryCode>>20))
	}
	for i := 0; i < len(added) && err == nil; i++ {
		err = c.ChangeAt(crdt.Libraries, crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
			o.SetField(change, []byte(added[i].name), added[i].code)
			return nil
		})
	}
	return err
}

func (s *Scripts) loadLibrary(c *engine.Context, args [][]byte) error {
	options, code := args[:len(args)-1], args[len(args)-1]
	for _, option := range options {
		if !engine.Is(option, "REPLACE") {
			return engine.Failf("Unknown option given: %s", engine.Excerpt(option))
		}
	}
	l, err := s.compileLibrary(c, code)
	if err != nil {
		return err
	}
	c.Out.BulkString(l.name)
	return s.install(c, []*library{l}, len(options) > 0)
}

func deleteLibrary(c *engine.Context, args [][]byte) error {
	return c.OK(c.ShrinkAt(crdt.Libraries, crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
		if !o.Remove(change, args[0]) {
			return engine.Failf("Library not found")
		}
		return nil
	}))
}

func deleteLibraries(c *engine.Context) error {
	return c.ShrinkAt(crdt.Libraries, crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
		o.Delete(change)
		return nil
	})
}

func flushLibraries(c *engine.Context, args [][]byte) error {
	if err := checkFlushMode("FUNCTION FLUSH only supports", args); err != nil {
		return err
	}
	return c.OK(deleteLibraries(c))
}

func (s *Scripts) dumpLibraries(c *engine.Context, _ [][]byte) error {
	o, err := c.OpenAt(crdt.Libraries, crdt.Hash)
	if err != nil {
		return err
	}
	var dump []byte
	for e := range o.Elements() {
		dump = rdb.AppendString(append(dump, rdb.FunctionTag), e.Text)
	}
	c.Out.Bulk(rdb.Seal(dump))
	return nil
}

func (s *Scripts) readDump(c *engine.Context, dump []byte) (all []*library, err error) {
	body, err := rdb.Unseal(dump)
	if err != nil {
		return nil, engine.Failf("DUMP %v", err)
	}
	for r, size := codec.NewReader(body), 0; r.More(); {
		if r.Byte() != rdb.FunctionTag {
			return nil, engine.Failf("given type is not a function")
		}
		code := rdb.ReadString(&r, lua.MaxSource)
		size += len(code)
		if r.Err() != nil || size > maxLibraryCode {
			return nil, engine.Failf("the dump is malformed, or has a library of more than %d MiB, or more than %d MiB in all", lua.MaxSource>>20, maxLibraryCode>>20)
		}
		l, err := s.compileLibrary(c, code)
		if err != nil {
			return nil, err
		}
		all = append(all, l)
	}
	return all, nil
}

func (s *Scripts) restoreLibraries(c *engine.Context, args [][]byte) error {
	policy := []byte("APPEND")
	if len(args) > 2 {
		return engine.Failf("unknown subcommand or wrong number of arguments for 'restore'. Try FUNCTION HELP.")
	} else if len(args) == 2 {
		policy = args[1]
	}
	flush, replace := engine.Is(policy, "FLUSH"), engine.Is(policy, "REPLACE")
	if !flush && !replace && !engine.Is(policy, "APPEND") {
		return engine.Failf("Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	added, err := s.readDump(c, args[0])
	if err == nil && flush {
		err = deleteLibraries(c)
	}
	if err == nil {
		err = s.install(c, added, replace)
	}
	if err != nil && flush { // the delete must not stay, even in a transaction
		err = engine.Limit(err)
	}
	return c.OK(err)
}

func parseListOptions(args [][]byte) (pattern []byte, withCode bool, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case !withCode && engine.Is(args[0], "WITHCODE"):
			withCode = true
		case pattern != nil || !engine.Is(args[0], "LIBRARYNAME"):
			return nil, false, engine.Failf("Unknown argument %s", engine.Excerpt(args[0]))
		case len(args) == 1:
			return nil, false, engine.Failf("library name argument was not given")
		case len(args[1]) > glob.MaxPattern:
			return nil, false, engine.ErrLongPattern
		default:
			args = args[1:]
			pattern = append([]byte{}, args[0]...)
		}
	}
	return pattern, withCode, nil
}

func (s *Scripts) listLibraries(c *engine.Context, args [][]byte) error {
	pattern, withCode, err := parseListOptions(args)
	if err != nil {
		return err
	}
	all, err := s.stored(c)
	all = slices.DeleteFunc(all, func(l *library) bool { return pattern != nil && !engine.MatchesName(pattern, strings.ToLower(l.name)) })
	c.Out.Array(len(all))
	for _, l := range all {
		l.describe(c.Out, withCode)
	}
	return err
}

func (l *library) describe(out engine.Reply, withCode bool) {
	if withCode {
		out.Map(4)
	} else {
		out.Map(3)
	}
	engine.TextField(out, "library_name", l.name)
	engine.TextField(out, "engine", "LUA")
	out.BulkString("functions")
	out.Array(len(l.functions))
	for _, f := range l.functions {
		f.describe(out)
	}
	if withCode {
		out.BulkString("library_code")
		out.Bulk(l.code)
	}
}

func (f function) describe(out engine.Reply) {
	out.Map(3)
	engine.TextField(out, "name", f.name)
	out.BulkString("description")
	if f.description == nil {
		out.Null()
	} else {
		out.BulkString(*f.description)
	}
	out.BulkString("flags")
	out.Set(bits.OnesCount8(uint8(f.flags)))
	for bit, name := range flagNames {
		if f.flags>>bit&1 != 0 {
			out.Status(name)
		}
	}
}

func (s *Scripts) libraryStats(c *engine.Context, _ [][]byte) error {
	all, err := s.stored(c)
	functions := 0
	for _, l := range all {
		functions += len(l.functions)
	}
	c.Out.Map(2)
	c.Out.BulkString("running_script")
	s.running.describeFunction(c.Out)
	c.Out.BulkString("engines")
	c.Out.Map(1)
	c.Out.BulkString("LUA")
	c.Out.Map(2)
	engine.IntField(c.Out, "libraries_count", int64(len(all)))
	engine.IntField(c.Out, "functions_count", int64(functions))
	return err
}
