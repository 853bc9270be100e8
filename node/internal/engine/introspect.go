package engine

import (
	"bytes"
	"slices"

	"github.com/sluicedb/sluice/internal/glob"
)

// maxDescribed bounds the names in one COMMAND INFO or DOCS, since each costs far more to answer than to ask.
const maxDescribed = 1024

// describingGroup is the commands that describe the table itself.
func (t *Table) describingGroup() Group {
	return Group{Name: "server", Route: Here, Traits: WhileLoading, Rows: []Row{
		{Name: "COMMAND", Traits: AnyArgs, Run: t.commandAll, Summary: "Describes every command."},
		{Name: "COMMAND COUNT", Run: t.commandCount, Summary: "Returns the number of commands."},
		{Name: "COMMAND INFO", Form: "[command ...]", Run: t.commandInfo, Summary: "Returns the arity, flags and key positions of commands."},
		{Name: "COMMAND DOCS", Form: "[command ...]", Run: t.commandDocs, Summary: "Returns the documentation of commands."},
		{Name: "COMMAND LIST", Form: "[FILTERBY MODULE|ACLCAT|PATTERN value]", Run: t.commandList, Summary: "Returns the names of commands."},
		{Name: "COMMAND GETKEYS", Form: "command [arg ...]", Run: t.commandGetKeys, Summary: "Returns the keys in a full command."},
	}}
}

// named returns the commands that names such as "tlog|get" stand for, with nil
// for an unknown one. No names means all.
func (t *Table) named(names [][]byte) ([]*Command, error) {
	if len(names) > maxDescribed {
		return nil, Failf("at most %d commands can be described at once", maxDescribed)
	}
	if len(names) == 0 {
		return slices.Clone(t.all), nil
	}
	found := make([]*Command, len(names))
	for i, name := range names {
		if cmd, rest := t.Find(bytes.SplitN(name, []byte("|"), 2)); len(rest) == 0 {
			found[i] = cmd
		}
	}
	return found, nil
}

func (t *Table) commandAll(c *Context, args [][]byte) error {
	if len(args) > 0 {
		return unknownSubcommand(t.byName["COMMAND"], args)
	}
	return t.commandInfo(c, nil)
}

func (t *Table) commandCount(c *Context, _ [][]byte) error {
	c.Out.Int(int64(len(t.all)))
	return nil
}

func (t *Table) commandInfo(c *Context, names [][]byte) error {
	commands, err := t.named(names)
	describeAll(c, commands)
	return err
}

func describeAll(c *Context, commands []*Command) {
	c.Out.Array(len(commands))
	for _, cmd := range commands {
		if cmd == nil {
			c.Out.Null()
		} else {
			describe(c, cmd)
		}
	}
}

func describe(c *Context, cmd *Command) {
	arity, keyed := int64(cmd.nameWords()+cmd.minArgs), cmd.Keys.step > 0
	first, last, step := cmd.positions()
	if cmd.maxArgs > cmd.minArgs {
		arity = -arity
	}
	c.Out.Array(10)
	c.Out.BulkString(cmd.ID())
	c.Out.Int(arity)
	statusSet(c, cmd.flags())
	c.Out.Int(first)
	c.Out.Int(last)
	c.Out.Int(step)
	statusSet(c, cmd.categories())
	c.Out.Set(0) // tips
	c.Out.Set(countTrue(keyed, cmd.Keys.leading))
	if cmd.Keys.leading {
		keySpec(c, cmd, OneKey)
	}
	if keyed {
		keySpec(c, cmd, cmd.Keys)
	}
	describeAll(c, cmd.subcommands.all)
}

// statusSet writes the words that are not empty.
func statusSet(c *Context, words []string) {
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	c.Out.Set(len(words))
	for _, word := range words {
		c.Out.Status(word)
	}
}

// wordIf returns the word if the condition holds, and otherwise an empty one.
func wordIf(condition bool, word string) string {
	if condition {
		return word
	}
	return ""
}

func (cmd *Command) flags() []string {
	return []string{
		wordIf(cmd.Has(Writes), "write"), wordIf(cmd.Has(Reads) && !cmd.Has(Immediate), "readonly"), wordIf(cmd.Has(Grows), "denyoom"),
		wordIf(cmd.Has(AdminOnly), "admin"), wordIf(cmd.Has(BeforeAuth), "no_auth"), wordIf(cmd.Keys.movable(), "movablekeys"),
		wordIf(cmd.Wait != nil, "blocking"), wordIf(cmd.Run != nil && !cmd.FitsScript(), "noscript"), wordIf(cmd.group == "pubsub", "pubsub"),
	}
}

func (cmd *Command) categories() []string {
	return []string{
		wordIf(cmd.Has(Writes), "@write"), wordIf(cmd.Has(Reads), "@read"), wordIf(cmd.Has(AdminOnly), "@admin"),
		wordIf(cmd.Has(AdminOnly), "@dangerous"), wordIf(cmd.Has(Blocking), "@slow"), wordIf(cmd.group == "connection", "@connection"),
		wordIf(cmd.Wait != nil, "@blocking"), wordIf(cmd.group == "pubsub", "@pubsub"), wordIf(cmd.group == "scripting", "@scripting"),
	}
}

func (t *Table) commandList(c *Context, args [][]byte) error {
	var keep func(*Command) bool
	switch {
	case len(args) == 0:
		keep = func(*Command) bool { return true }
	case len(args) != 3 || !Is(args[0], "FILTERBY"):
		return ErrSyntax
	case len(args[2]) > glob.MaxPattern:
		return ErrLongPattern
	case Is(args[1], "MODULE"):
		keep = func(*Command) bool { return false }
	case Is(args[1], "ACLCAT"):
		keep = func(cmd *Command) bool { return slices.Contains(cmd.categories(), "@"+string(bytes.ToLower(args[2]))) }
	case Is(args[1], "PATTERN"):
		keep = func(cmd *Command) bool { return MatchesName(args[2], cmd.ID()) }
	default:
		return ErrSyntax
	}
	var names [][]byte
	for _, cmd := range t.flat {
		if keep(cmd) {
			names = append(names, []byte(cmd.ID()))
		}
	}
	Bulks(c.Out, names)
	return nil
}

func (t *Table) commandGetKeys(c *Context, words [][]byte) error {
	cmd, args := t.Find(words)
	switch {
	case cmd == nil || cmd.Run == nil && len(args) > 0:
		return Failf("Invalid command specified")
	case cmd.Keys.step == 0:
		return Failf("The command has no key arguments")
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		return Failf("Invalid number of arguments specified for command")
	}
	switch first, last, valid := cmd.Keys.span(args); {
	case valid && first <= last:
		Bulks(c.Out, slices.Collect(cmd.Keys.among(args)))
	case cmd.Has(RunsScript): // it may have none
		c.Out.Array(0)
	default:
		return Failf("Invalid arguments specified for command")
	}
	return nil
}

// positions returns the first key among all of a command's words, the last and the step, as COMMAND INFO gives them.
func (cmd *Command) positions() (first, last, step int64) {
	r, skip := cmd.Keys, cmd.nameWords()
	if r.leading {
		r = OneKey
	}
	if r.step == 0 || r.counted || r.streams {
		return 0, 0, 0
	}
	last = int64(r.last)
	if r.last >= 0 {
		last = int64(skip + r.last)
	}
	return int64(skip + r.first), last, int64(r.step)
}

func keySpec(c *Context, cmd *Command, r Keys) {
	flags, search := []string{"RO", "access"}, "range"
	if cmd.Has(Writes) {
		flags = []string{"RW", "update"}
	}
	if r.counted {
		search = "keynum"
	}
	c.Out.Map(3)
	c.Out.BulkString("flags")
	statusSet(c, flags)
	c.Out.BulkString("begin_search")
	c.Out.Map(2)
	beginSearch(c, cmd, r)
	c.Out.BulkString("find_keys")
	c.Out.Map(2)
	TextField(c.Out, "type", search)
	c.Out.BulkString("spec")
	c.Out.Map(3)
	if r.counted {
		IntField(c.Out, "keynumidx", 0)
		IntField(c.Out, "firstkey", 1)
		IntField(c.Out, "keystep", 1)
		return
	}
	IntField(c.Out, "lastkey", int64(r.last))
	IntField(c.Out, "keystep", int64(r.step))
	IntField(c.Out, "limit", int64(2*countTrue(r.streams)))
}

func beginSearch(c *Context, cmd *Command, r Keys) {
	if r.streams {
		TextField(c.Out, "type", "keyword")
		c.Out.BulkString("spec")
		c.Out.Map(2)
		TextField(c.Out, "keyword", "STREAMS")
		IntField(c.Out, "startfrom", int64(cmd.minArgs-2))
		return
	}
	TextField(c.Out, "type", "index")
	c.Out.BulkString("spec")
	c.Out.Map(1)
	IntField(c.Out, "index", int64(cmd.nameWords()+r.first-countTrue(r.counted)))
}
