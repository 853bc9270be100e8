package command

import "slices"

func commandDocs(c *Client, names [][]byte) error {
	commands, err := c.service.table.named(names)
	c.document(slices.DeleteFunc(commands, func(cmd *spec) bool { return cmd == nil }))
	return err
}

// document writes what redis-cli builds its hints and help from.
func (c *Client) document(commands []*spec) {
	c.out.Map(len(commands))
	for _, cmd := range commands {
		c.out.BulkString(cmd.id())
		c.out.Map(2 + countTrue(len(cmd.args) > 0, len(cmd.subcommands.all) > 0))
		c.textField("summary", cmd.summary)
		c.textField("group", cmd.group)
		c.documentArguments(cmd.args)
		if len(cmd.subcommands.all) > 0 {
			c.out.BulkString("subcommands")
			c.document(cmd.subcommands.all)
		}
	}
}

// documentArguments writes one field of a map, or nothing if there are no arguments.
func (c *Client) documentArguments(args []argument) {
	if len(args) == 0 {
		return
	}
	c.out.BulkString("arguments")
	c.out.Array(len(args))
	for _, arg := range args {
		flagged := arg.optional || arg.multiple
		c.out.Map(2 + countTrue(arg.kind == "key", arg.token != "", flagged, len(arg.parts) > 0))
		c.textField("name", arg.name)
		c.textField("type", arg.kind)
		if arg.kind == "key" {
			c.intField("key_spec_index", 0)
		}
		if arg.token != "" {
			c.textField("token", arg.token)
		}
		if flagged {
			c.out.BulkString("flags")
			c.statusSet([]string{either(arg.optional, "optional", ""), either(arg.multiple, "multiple", "")})
		}
		c.documentArguments(arg.parts)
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
