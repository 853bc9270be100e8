package engine

import "slices"

func (t *Table) commandDocs(c *Context, names [][]byte) error {
	commands, err := t.named(names)
	document(c, slices.DeleteFunc(commands, func(cmd *Command) bool { return cmd == nil }))
	return err
}

// document writes what redis-cli builds its hints and help from.
func document(c *Context, commands []*Command) {
	c.Out.Map(len(commands))
	for _, cmd := range commands {
		c.Out.BulkString(cmd.ID())
		c.Out.Map(2 + countTrue(len(cmd.args) > 0, len(cmd.subcommands.all) > 0))
		TextField(c.Out, "summary", cmd.Summary)
		TextField(c.Out, "group", cmd.group)
		documentArguments(c, cmd.args)
		if len(cmd.subcommands.all) > 0 {
			c.Out.BulkString("subcommands")
			document(c, cmd.subcommands.all)
		}
	}
}

// documentArguments writes one field of a map, or nothing if there are no arguments.
func documentArguments(c *Context, args []argument) {
	if len(args) == 0 {
		return
	}
	c.Out.BulkString("arguments")
	c.Out.Array(len(args))
	for _, arg := range args {
		flagged := arg.optional || arg.multiple
		c.Out.Map(2 + countTrue(arg.kind == "key", arg.token != "", flagged, len(arg.parts) > 0))
		TextField(c.Out, "name", arg.name)
		TextField(c.Out, "type", arg.kind)
		if arg.kind == "key" {
			IntField(c.Out, "key_spec_index", 0)
		}
		if arg.token != "" {
			TextField(c.Out, "token", arg.token)
		}
		if flagged {
			c.Out.BulkString("flags")
			statusSet(c, []string{wordIf(arg.optional, "optional"), wordIf(arg.multiple, "multiple")})
		}
		documentArguments(c, arg.parts)
	}
}

func countTrue(conditions ...bool) (n int) {
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}
