package command

import (
	"strings"

	"github.com/sluicedb/sluice/crdt"
)

// trait is something the table says about a command.
type trait uint

const (
	reads      trait = 1 << iota // it reads keys through the session
	writes                       // it changes keys through the session
	grows                        // it is refused when memory or disk is short
	blocking                     // it may wait for other nodes or for a timer
	adminOnly                    // it needs the user admin
	governs                      // it changes members, streams, backups or DR; see credentials.User
	beforeAuth                   // it needs no password
	anyArgs                      // it takes more words than its form shows
	compound                     // it makes several calls of the session, which must be one step
	immediate                    // MULTI does not queue it
	asksNode                     // it calls nodeInfo
	quick                        // it waits only where its session or yield does; its keys set this
	jylis                        // bad arguments get BADCOMMAND; its group sets this
)

// handler writes a command's reply, or returns an error. It gets the words
// after the command's name, which last only for the call.
type handler func(c *Client, args [][]byte) error

// row is one line of the table.
type row struct {
	name    string // one word, or a parent's and a subcommand's
	form    string // see parseForm
	traits  trait
	run     handler
	summary string
}

// group is one section of the table, and of the reference page.
type group struct {
	name    string
	summary string
	traits  trait
	rows    []row
}

// spec is a row, with all that follows from it.
type spec struct {
	row
	group            string
	keyType          crdt.Type // of the keys that it names
	keys             keyRange
	args             []argument
	minArgs, maxArgs int
	subcommands      table // run is nil if one of these is required
	stats            commandStats
}

// table finds commands by name, and lists them in the order given.
type table struct {
	byName map[string]*spec
	all    []*spec
}

func newTable() *table {
	t := &table{}
	for _, g := range groups() {
		for _, r := range g.rows {
			r.traits |= g.traits
			t.insert(g, r)
		}
	}
	for _, parent := range t.all {
		if len(parent.subcommands.all) > 0 {
			help := row{parent.name + " HELP", "", parent.traits & jylis, parent.help, "Lists the subcommands."}
			t.insert(group{name: parent.group}, help)
		}
	}
	return t
}

func (t *table) insert(g group, r row) {
	cmd := &spec{row: r, group: g.name, args: parseForm(r.form)}
	if cmd.keys = keyRangeOf(cmd.args); cmd.keys.step > 0 && cmd.has(reads|writes) && !cmd.has(immediate) {
		cmd.traits |= quick
	}
	cmd.minArgs, cmd.maxArgs = countWords(cmd.args)
	if cmd.has(anyArgs) || cmd.minArgs != cmd.maxArgs && !cmd.has(jylis) {
		cmd.maxArgs = unlimited // Redis has another error for each command's surplus
	}
	first, second, isSubcommand := strings.Cut(r.name, " ")
	if !isSubcommand {
		t.add(first, cmd)
		return
	}
	for _, keyType := range crdt.Types() {
		if keyType.String() == first {
			cmd.keyType = keyType
		}
	}
	if t.byName[first] == nil {
		parent := row{name: first, traits: g.traits, summary: g.summary}
		t.add(first, &spec{row: parent, group: g.name, minArgs: 1, maxArgs: unlimited})
	}
	t.byName[first].subcommands.add(second, cmd)
}

func (t *table) add(word string, cmd *spec) {
	if t.byName == nil {
		t.byName = map[string]*spec{}
	}
	t.byName[word], t.all = cmd, append(t.all, cmd)
}

// find returns the command that words start with, or nil, and the words after its name.
func (t *table) find(words [][]byte) (*spec, [][]byte) {
	cmd := t.lookup(words[0])
	if cmd != nil && len(words) > 1 && cmd.subcommands.byName != nil {
		if sub := cmd.subcommands.lookup(words[1]); sub != nil {
			return sub, words[2:]
		}
	}
	return cmd, words[1:]
}

func (t *table) lookup(word []byte) *spec {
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
	return t.byName[string(upper[:len(word)])]
}

// flat lists every command and subcommand.
func (t *table) flat() []*spec {
	var all []*spec
	for _, cmd := range t.all {
		all = append(append(all, cmd), cmd.subcommands.all...)
	}
	return all
}

// has reports whether the command has any of the traits.
func (s *spec) has(traits trait) bool { return s.traits&traits != 0 }

// id is the name as Redis spells it in replies, such as client|setname.
func (s *spec) id() string { return strings.ToLower(strings.ReplaceAll(s.name, " ", "|")) }

// nameWords is how many words the name has.
func (s *spec) nameWords() int { return 1 + strings.Count(s.name, " ") }

func (r row) usage() string { return strings.TrimSpace(r.name + " " + r.form) }

// usages returns the command's form, or those of its subcommands.
func (s *spec) usages() []string {
	if s.run != nil {
		return []string{s.usage()}
	}
	var forms []string
	for _, sub := range s.subcommands.all {
		forms = append(forms, sub.usage())
	}
	return forms
}

func (s *spec) help(c *Client, _ [][]byte) error {
	c.out.Array(1 + 2*len(s.subcommands.all))
	c.out.Status(s.name + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
	for _, sub := range s.subcommands.all {
		c.out.Status(strings.TrimPrefix(sub.usage(), s.name+" "))
		c.out.Status("    " + sub.summary)
	}
	return nil
}
