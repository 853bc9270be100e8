package engine

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/node/internal/waiting"
)

// Command is a row, with all that follows from it.
type Command struct {
	Row
	group            string
	keyType          crdt.Type
	event            pubsub.Event
	args             []argument
	minArgs, maxArgs int
	subcommands      names // Run is nil if one of these is required
	stats            commandStats
}

// MinArgs is the fewest words that may follow the name.
func (cmd *Command) MinArgs() int { return cmd.minArgs }

// usages returns the command's form, or those of its subcommands.
func (cmd *Command) usages() []string {
	if cmd.Run != nil {
		return []string{cmd.Usage()}
	}
	var forms []string
	for _, sub := range cmd.subcommands.all {
		forms = append(forms, sub.Usage())
	}
	return forms
}

func (cmd *Command) help(c *Context, _ [][]byte) error {
	c.Out.Array(1 + 2*len(cmd.subcommands.all))
	c.Out.Status(cmd.Name + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
	for _, sub := range cmd.subcommands.all {
		c.Out.Status(strings.TrimPrefix(sub.Usage(), cmd.Name+" "))
		c.Out.Status("    " + sub.Summary)
	}
	return nil
}

// names finds commands by one word, and lists them in the order given.
type names struct {
	byName map[string]*Command
	all    []*Command
}

func (n *names) add(word string, cmd *Command) {
	if n.byName == nil {
		n.byName = map[string]*Command{}
	}
	n.byName[word] = cmd
	n.all = append(n.all, cmd)
}

func (n *names) lookup(word []byte) *Command {
	var upper [24]byte // longer than any name
	if len(word) > len(upper) {
		return nil
	}
	for i, c := range word {
		if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		upper[i] = c
	}
	return n.byName[string(upper[:len(word)])]
}

// Table is the commands of one node, and what they have done there.
type Table struct {
	// Hub and Lines are where the callers of those commands meet.
	Hub   *pubsub.Hub
	Lines *waiting.Lines

	names
	groups []Group
	flat   []*Command
	stats  stats
}

// NewTable returns the commands of some groups, with COMMAND and each HELP added.
func NewTable(groups ...Group) *Table {
	t := &Table{Hub: pubsub.NewHub(), Lines: waiting.New(), stats: newStats()}
	for _, g := range append(slices.Clone(groups), t.describingGroup()) {
		t.addGroup(g)
	}
	for _, parent := range t.all {
		if len(parent.subcommands.all) > 0 {
			traits := parent.Traits&Jylis | parent.subcommands.all[0].Traits&WhileLoading
			help := Row{Name: parent.Name + " HELP", Route: Here, Traits: traits, Run: parent.help, Summary: "Lists the subcommands."}
			t.insert(Group{Name: parent.group}, help)
		}
		t.flat = append(append(t.flat, parent), parent.subcommands.all...)
	}
	return t
}

func (t *Table) addGroup(g Group) {
	section := slices.IndexFunc(t.groups, func(earlier Group) bool { return earlier.Name == g.Name })
	if section < 0 {
		section = len(t.groups)
		t.groups = append(t.groups, Group{Name: g.Name, Summary: g.Summary})
	}
	for _, row := range g.Rows {
		row.Traits |= g.Traits
		row.Route, row.Level = cmp.Or(row.Route, g.Route), cmp.Or(row.Level, g.Level)
		if row.Route == ToMembers {
			row.Traits |= Blocking
		}
		t.groups[section].Rows = append(t.groups[section].Rows, row)
		t.insert(g, row)
	}
}

func (t *Table) insert(g Group, row Row) {
	cmd := &Command{Row: row, group: g.Name, keyType: g.KeyType, args: parseForm(row.Form)}
	cmd.event = pubsub.Event{Class: g.Events, Name: cmp.Or(row.Event, strings.ReplaceAll(row.ID(), "|", "-"))}
	cmd.minArgs, cmd.maxArgs = countWords(cmd.args)
	if cmd.Has(AnyArgs) || cmd.minArgs != cmd.maxArgs && !cmd.Has(Jylis) {
		cmd.maxArgs = unlimited // Redis has another error for each command's surplus
	}
	first, second, isSubcommand := strings.Cut(row.Name, " ")
	if !isSubcommand {
		t.add(first, cmd)
		return
	}
	if t.byName[first] == nil {
		parent := Row{Name: first, Route: Here, Traits: g.Traits & Jylis, Summary: t.summaryOf(g.Name)}
		t.add(first, &Command{Row: parent, group: g.Name, minArgs: 1, maxArgs: unlimited})
	}
	t.byName[first].subcommands.add(second, cmd)
}

func (t *Table) summaryOf(group string) string {
	return t.groups[slices.IndexFunc(t.groups, func(g Group) bool { return g.Name == group })].Summary
}

// Find returns the command that words start with, or nil, and the words after its name.
func (t *Table) Find(words [][]byte) (*Command, [][]byte) {
	cmd := t.lookup(words[0])
	if cmd != nil && len(words) > 1 && cmd.subcommands.byName != nil {
		if sub := cmd.subcommands.lookup(words[1]); sub != nil {
			return sub, words[2:]
		}
	}
	return cmd, words[1:]
}

// Finder is Table.Find for one batch of commands, in which the same one often comes many times.
type Finder struct {
	Table *Table
	word  []byte
	found *Command // what word names, if no second word can change that
}

// Find is Table.Find. It keeps the first word until the next call.
func (f *Finder) Find(words [][]byte) (*Command, [][]byte) {
	if f.found != nil && bytes.Equal(words[0], f.word) {
		return f.found, words[1:]
	}
	cmd, args := f.Table.Find(words)
	if cmd != nil && cmd.nameWords() == 1 && cmd.subcommands.byName == nil {
		f.word, f.found = words[0], cmd
	}
	return cmd, args
}

// Commands lists every command and subcommand.
func (t *Table) Commands() []*Command { return t.flat }

// Groups lists the declared rows, by section.
func (t *Table) Groups() []Group { return t.groups }
