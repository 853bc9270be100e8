package client

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// redisVersion is the Redis whose replies these follow. Clients choose features by it.
const redisVersion = "7.2.4"

// maxLabel bounds what a client can add to its line in CLIENT LIST.
const maxLabel = 4096

var errLongLabel = engine.Failf("the name of a client or of its library may have at most %d bytes", maxLabel)

// protocol is the number by which HELLO names a version of RESP.
func protocol(resp3 bool) int64 {
	if resp3 {
		return 3
	}
	return 2
}

func hello(c *Client, args [][]byte) error {
	version := protocol(c.out.RESP3)
	if len(args) > 0 {
		var ok bool
		version, ok = crdt.ParseInt(args[0])
		if !ok {
			return engine.Failf("Protocol version is not an integer or out of range")
		}
		if version != 2 && version != 3 {
			return &admin.Error{Code: codeNoProto, Message: "unsupported protocol version"}
		}
		args = args[1:]
	}
	if err := helloOptions(c, args); err != nil {
		return err
	}
	c.out.RESP3 = version == 3
	c.subscribed.mailbox.setProtocol(c.out.RESP3)
	c.out.Map(7)
	engine.TextField(&c.out, "server", "redis")
	engine.TextField(&c.out, "version", redisVersion)
	engine.IntField(&c.out, "proto", version)
	engine.IntField(&c.out, "id", c.id)
	engine.TextField(&c.out, "mode", "standalone")
	engine.TextField(&c.out, "role", choose(nodeInfo(c).Follows == nil, "master", "replica"))
	c.out.BulkString("modules")
	c.out.Array(0)
	return nil
}

func helloOptions(c *Client, args [][]byte) error {
	var login, name [][]byte
	for len(args) > 0 {
		switch {
		case engine.Is(args[0], "AUTH") && len(args) >= 3:
			login, args = args[1:3], args[3:]
		case engine.Is(args[0], "SETNAME") && len(args) >= 2:
			name, args = args[1:2], args[2:]
		default:
			return engine.Failf("Syntax error in HELLO option '%s'", engine.Excerpt(args[0]))
		}
	}
	if login != nil {
		if err := logIn(c, engine.Excerpt(login[0]), login[1]); err != nil {
			return err
		}
	}
	if !c.authenticated {
		return &admin.Error{Code: codeNoAuth, Message: "HELLO must be called with the client already authenticated, " +
			"otherwise the HELLO AUTH <user> <pass> option can be used to authenticate the client " +
			"and select the RESP protocol version at the same time"}
	}
	if name != nil {
		return rename(c, name[0])
	}
	return nil
}

func auth(c *Client, args [][]byte) error {
	_, open := c.service.credentials.Anonymous()
	switch {
	case len(args) > 2:
		return engine.ErrSyntax
	case len(args) == 2:
		return c.ctx.OK(logIn(c, engine.Excerpt(args[0]), args[1]))
	case open:
		return engine.Failf("AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	return c.ctx.OK(logIn(c, credentials.DefaultUser, args[0]))
}

// logIn changes the connection's user. A failure leaves it as it was.
func logIn(c *Client, name string, password []byte) error {
	user, err := authenticate(c, name, password)
	if err == nil {
		c.user, c.authenticated = user, true
		return nil
	}
	if name != credentials.DefaultUser && name != credentials.AdminUser {
		name = "(unknown)" // it may be a password in the wrong place
	}
	c.service.log.Warn("refused a login", "user", name, "client", c.conn.Addr().String(), "error", err)
	if errors.Is(err, credentials.ErrWrongPassword) {
		message := "invalid username-password pair or user is disabled."
		if bytes.HasPrefix(password, []byte("#")) {
			message += " No password begins with #, since such a line of a password file is a comment."
		}
		return &admin.Error{Code: codeWrongPass, Message: message}
	}
	return &admin.Error{Code: admin.RateLimited, Message: err.Error()}
}

func authenticate(c *Client, name string, password []byte) (credentials.User, error) {
	users, from := c.service.credentials, c.conn.Addr().Addr()
	if stream, isReader := strings.CutPrefix(name, admin.ReaderPrefix); isReader {
		var digests [][sha256.Size]byte
		if c.node != nil {
			digests = c.node.TokenDigests(stream)
		}
		return users.AuthenticateReader(c.ctx.Lifetime, from, stream, password, digests)
	}
	return users.Authenticate(c.ctx.Lifetime, from, name, password)
}

func quit(c *Client, _ [][]byte) error {
	c.quitting = true
	return c.ctx.OK(nil)
}

// reset makes the connection as it was when it opened. The library behind it is still the same.
func reset(c *Client, _ [][]byte) error {
	endTransaction(c)
	c.endSubscriptions()
	c.name, c.ctx.DB, c.out.RESP3, c.ctx.NoTouch = "", 0, false, false
	c.user, c.authenticated = c.service.credentials.Anonymous()
	c.out.Status("RESET")
	return nil
}

func clientID(c *Client, _ [][]byte) error {
	c.out.Int(c.id)
	return nil
}

func clientSetName(c *Client, args [][]byte) error { return c.ctx.OK(rename(c, args[0])) }

func rename(c *Client, name []byte) error {
	if !engine.IsPlainWord(name) {
		return engine.Failf("Client names cannot contain spaces, newlines or special characters.")
	}
	if len(name) > maxLabel {
		return errLongLabel
	}
	c.name = string(name)
	return nil
}

func clientGetName(c *Client, _ [][]byte) error {
	if c.name == "" {
		c.out.Null()
	} else {
		c.out.BulkString(c.name)
	}
	return nil
}

func clientSetInfo(c *Client, args [][]byte) error {
	switch {
	case !engine.Is(args[0], "LIB-NAME") && !engine.Is(args[0], "LIB-VER"):
		return engine.Failf("Unrecognized option '%s'", engine.Excerpt(args[0]))
	case !engine.IsPlainWord(args[1]):
		return engine.Failf("%s cannot contain spaces, newlines or special characters.", strings.ToLower(string(args[0])))
	case len(args[1]) > maxLabel:
		return errLongLabel
	case engine.Is(args[0], "LIB-NAME"):
		c.libName = string(args[1])
	default:
		c.libVersion = string(args[1])
	}
	return c.ctx.OK(nil)
}

func clientNoTouch(c *Client, args [][]byte) error {
	if !engine.Is(args[0], "ON") && !engine.Is(args[0], "OFF") {
		return engine.ErrSyntax
	}
	c.ctx.NoTouch = engine.Is(args[0], "ON")
	return c.ctx.OK(nil)
}
