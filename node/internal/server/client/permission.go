package client

import (
	"fmt"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// The codes of logging in and of permissions.
const (
	codeNoAuth    admin.Code = "NOAUTH"
	codeNoPerm    admin.Code = "NOPERM"
	codeNoProto   admin.Code = "NOPROTO"
	codeWrongPass admin.Code = "WRONGPASS"
)

var errNoAuth = &admin.Error{Code: codeNoAuth, Message: "Authentication required."}

// Permit implements engine.Caller.
func (c *Client) Permit(cmd *engine.Command, args [][]byte) error {
	switch {
	case !c.authenticated && !cmd.Has(engine.BeforeAuth):
		return errNoAuth
	case (cmd.Has(engine.AdminOnly) || c.user.Stream != "") && !permits(c.user, cmd, args):
		return noPermission(c, cmd)
	case c.ctx.Subscribed && !c.out.RESP3 && !cmd.Has(engine.WhileSubscribed):
		return engine.Failf("Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.ID())
	}
	return nil
}

// permits reports whether a user may make this call of an admin command. To a stream's reader, every command is one.
func permits(user credentials.User, cmd *engine.Command, args [][]byte) bool {
	if user.Stream != "" { // the node goes on to check the operation and the stream
		return cmd.Has(engine.BeforeAuth) || cmd.Name == "SYSTEM DR"
	}
	if cmd.Has(engine.Governs) && !onlyLooks(cmd, args) {
		return user.Governs
	}
	return user.Admin
}

// onlyLooks is true of the operations on streams, backups and DR that change nothing, such as monitors call.
func onlyLooks(cmd *engine.Command, args [][]byte) bool {
	return cmd.Has(engine.TakesOperation) && len(args) > 0 && (engine.Is(args[0], "STATUS") || engine.Is(args[0], "LIST"))
}

// noPermission is the one refusal of an admin command that the node never sees, and so cannot log.
func noPermission(c *Client, cmd *engine.Command) error {
	c.service.log.Warn("refused "+cmd.Name+": it needs the user admin", "user", c.user.Name, "client", c.conn.Addr().String())
	message := fmt.Sprintf("this user has no permissions to run the '%s' command", cmd.ID())
	if !c.service.credentials.HasAdminPassword() && c.user.Stream == "" {
		message += " from another machine: run it on the node's own, through 127.0.0.1, or start the node with --admin-password-file and log in as admin"
	}
	return &admin.Error{Code: codeNoPerm, Message: message}
}
