package command

import (
	"fmt"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/credentials"
)

// permits reports whether a user may make this call of an admin command. To a stream's reader, every command is one.
func permits(user credentials.User, cmd *spec, args [][]byte) bool {
	if user.Stream != "" { // the node goes on to check the operation and the stream
		return cmd.has(beforeAuth) || cmd.name == "SYSTEM DR"
	}
	if cmd.has(governs) && !onlyLooks(cmd, args) {
		return user.Governs
	}
	return user.Admin
}

// onlyLooks is true of the operations on streams, backups and DR that change nothing, such as monitors call.
func onlyLooks(cmd *spec, args [][]byte) bool {
	takesOperation := len(cmd.args) > 0 && cmd.args[0].name == "operation"
	return takesOperation && len(args) > 0 && (is(args[0], "STATUS") || is(args[0], "LIST"))
}

// noPermission is the one refusal of an admin command that the node never sees, and so cannot log.
func (c *Client) noPermission(cmd *spec) error {
	c.service.log.Warn("refused "+cmd.name+": it needs the user admin", "user", c.user.Name, "client", c.conn.Addr().String())
	message := fmt.Sprintf("this user has no permissions to run the '%s' command", cmd.id())
	if !c.service.credentials.HasAdminPassword() && c.user.Stream == "" {
		message += " from another machine: run it on the node's own, through 127.0.0.1, or start the node with --admin-password-file and log in as admin"
	}
	return &admin.Error{Code: codeNoPerm, Message: message}
}
