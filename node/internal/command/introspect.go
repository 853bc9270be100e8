package command

import (
	"bytes"
	"slices"
)

// maxDescribed bounds the names in one COMMAND INFO or DOCS, since each costs far more to answer than to ask.
const maxDescribed = 1024

// named returns the commands that names such as "tlog|get" stand for, with nil
// for an unknown one. No names means all.
func (t *table) named(names [][]byte) ([]*spec, error) {
	if len(names) > maxDescribed {
		return nil, failf("at most %d commands can be described at once", maxDescribed)
	}
	if len(names) == 0 {
		return slices.Clone(t.all), nil
	}
	found := make([]*spec, len(names))
	for i, name := range names {
		if cmd, rest := t.find(bytes.SplitN(name, []byte("|"), 2)); len(rest) == 0 {
			found[i] = cmd
		}
	}
	return found, nil
}

func commandAll(c *Client, args [][]byte) error {
	if len(args) > 0 {
		return unknownSubcommand(c.service.table.byName["COMMAND"], args)
	}
	return commandInfo(c, nil)
}

func commandCount(c *Client, _ [][]byte) error {
	c.out.Int(int64(len(c.service.table.all)))
	return nil
}

func commandInfo(c *Client, names [][]byte) error {
	commands, err := c.service.table.named(names)
	c.describeAll(commands)
	return err
}

func (c *Client) describeAll(commands []*spec) {
	c.out.Array(len(commands))
	for _, cmd := range commands {
		if cmd == nil {
			c.out.Null()
		} else {
			c.describe(cmd)
		}
	}
}

func (c *Client) describe(cmd *spec) {
	arity, keyed := int64(cmd.nameWords()+cmd.minArgs), cmd.keys.step > 0
	first, last, step := cmd.positions()
	if cmd.maxArgs > cmd.minArgs {
		arity = -arity
	}
	c.out.Array(10)
	c.out.BulkString(cmd.id())
	c.out.Int(arity)
	c.statusSet(cmd.flags())
	c.out.Int(first)
	c.out.Int(last)
	c.out.Int(step)
	c.statusSet(cmd.categories())
	c.out.Set(0) // tips
	c.out.Set(btoi(keyed))
	if keyed {
		c.keySpec(cmd)
	}
	c.describeAll(cmd.subcommands.all)
}

// statusSet writes the words that are not empty.
func (c *Client) statusSet(words []string) {
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	c.out.Set(len(words))
	for _, word := range words {
		c.out.Status(word)
	}
}

func (s *spec) wordIf(traits trait, word string) string { return either(s.has(traits), word, "") }

func (s *spec) flags() []string {
	return []string{
		s.wordIf(writes, "write"), either(s.has(immediate), "", s.wordIf(reads, "readonly")), s.wordIf(grows, "denyoom"),
		s.wordIf(adminOnly, "admin"), s.wordIf(beforeAuth, "no_auth"), either(s.keys.counted, "movablekeys", ""),
	}
}

func (s *spec) categories() []string {
	return []string{
		s.wordIf(writes, "@write"), s.wordIf(reads, "@read"), s.wordIf(adminOnly, "@admin"), s.wordIf(adminOnly, "@dangerous"),
		s.wordIf(blocking, "@slow"), either(s.group == "connection", "@connection", ""),
	}
}

func commandList(c *Client, args [][]byte) error {
	var keep func(*spec) bool
	switch {
	case len(args) == 0:
		keep = func(*spec) bool { return true }
	case len(args) != 3 || !is(args[0], "FILTERBY"):
		return errSyntax
	case len(args[2]) > maxPattern:
		return errLongPattern
	case is(args[1], "MODULE"):
		keep = func(*spec) bool { return false }
	case is(args[1], "ACLCAT"):
		keep = func(cmd *spec) bool { return slices.Contains(cmd.categories(), "@"+string(bytes.ToLower(args[2]))) }
	case is(args[1], "PATTERN"):
		keep = func(cmd *spec) bool { return matchesName(args[2], cmd.id()) }
	default:
		return errSyntax
	}
	var names [][]byte
	for _, cmd := range c.service.table.flat() {
		if keep(cmd) {
			names = append(names, []byte(cmd.id()))
		}
	}
	c.bulks(names)
	return nil
}

func commandGetKeys(c *Client, words [][]byte) error {
	switch cmd, args := c.service.table.find(words); {
	case cmd == nil || cmd.run == nil:
		return failf("Invalid command specified")
	case cmd.keys.step == 0:
		return failf("The command has no key arguments")
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		return failf("Invalid number of arguments specified for command")
	case cmd.keys.counted && !countsKeys(args):
		return failf("Invalid arguments specified for command")
	default:
		c.bulks(slices.Collect(cmd.keyNames(args)))
		return nil
	}
}
