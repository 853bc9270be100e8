package command

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

// redisVersion is the Redis whose replies these follow. Clients choose features by it.
const redisVersion = "7.0.15"

// maxLabel bounds what a client can add to its line in CLIENT LIST.
const maxLabel = 4096

var errLongLabel = failf("the name of a client or of its library may have at most %d bytes", maxLabel)

func hello(c *Client, args [][]byte) error {
	version := int64(2)
	if c.out.RESP3 {
		version = 3
	}
	if len(args) > 0 {
		var ok bool
		if version, ok = crdt.ParseInt(args[0]); !ok {
			return failf("Protocol version is not an integer or out of range")
		}
		if version != 2 && version != 3 {
			return &admin.Error{Code: codeNoProto, Message: "unsupported protocol version"}
		}
		args = args[1:]
	}
	if err := c.helloOptions(args); err != nil {
		return err
	}
	c.out.RESP3 = version == 3
	c.out.Map(7)
	c.textField("server", "redis")
	c.textField("version", redisVersion)
	c.intField("proto", version)
	c.intField("id", c.id)
	c.textField("mode", "standalone")
	c.textField("role", either(c.nodeInfo().Follows == nil, "master", "replica"))
	c.out.BulkString("modules")
	c.out.Array(0)
	return nil
}

func (c *Client) helloOptions(args [][]byte) error {
	var login, name [][]byte
	for len(args) > 0 {
		switch {
		case is(args[0], "AUTH") && len(args) >= 3:
			login, args = args[1:3], args[3:]
		case is(args[0], "SETNAME") && len(args) >= 2:
			name, args = args[1:2], args[2:]
		default:
			return failf("Syntax error in HELLO option '%s'", resp.Excerpt(args[0]))
		}
	}
	if login != nil {
		if err := c.login(resp.Excerpt(login[0]), login[1]); err != nil {
			return err
		}
	}
	if !c.authenticated {
		return &admin.Error{Code: codeNoAuth, Message: "HELLO must be called with the client already authenticated, " +
			"otherwise the HELLO AUTH <user> <pass> option can be used to authenticate the client " +
			"and select the RESP protocol version at the same time"}
	}
	if name != nil {
		return c.rename(name[0])
	}
	return nil
}

func (c *Client) textField(name, value string) {
	c.out.BulkString(name)
	c.out.BulkString(value)
}

func (c *Client) intField(name string, value int64) {
	c.out.BulkString(name)
	c.out.Int(value)
}

func auth(c *Client, args [][]byte) error {
	switch _, open := c.service.credentials.Anonymous(); {
	case len(args) > 2:
		return errSyntax
	case len(args) == 2:
		return c.ok(c.login(resp.Excerpt(args[0]), args[1]))
	case open:
		return failf("AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	return c.ok(c.login(credentials.DefaultUser, args[0]))
}

// login changes the connection's user. A failure leaves it as it was.
func (c *Client) login(name string, password []byte) error {
	user, err := c.authenticate(name, password)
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

func (c *Client) authenticate(name string, password []byte) (credentials.User, error) {
	users, from := c.service.credentials, c.conn.Addr().Addr()
	if stream, isReader := strings.CutPrefix(name, admin.ReaderPrefix); isReader {
		return users.AuthenticateReader(c.ctx, from, stream, password, c.node.TokenDigests(stream))
	}
	return users.Authenticate(c.ctx, from, name, password)
}

func ping(c *Client, args [][]byte) error {
	switch len(args) {
	case 0:
		c.out.Status("PONG")
		return nil
	case 1:
		return echo(c, args)
	}
	return errArity
}

func echo(c *Client, args [][]byte) error {
	c.out.Bulk(args[0])
	return nil
}

func quit(c *Client, _ [][]byte) error {
	c.quitting = true
	return c.ok(nil)
}

// reset makes the connection as it was when it opened. The library behind it is still the same.
func reset(c *Client, _ [][]byte) error {
	c.endTransaction()
	c.name, c.db, c.out.RESP3 = "", 0, false
	c.user, c.authenticated = c.service.credentials.Anonymous()
	c.out.Status("RESET")
	return nil
}

func serverTime(c *Client, _ [][]byte) error {
	now := time.Now()
	c.out.Array(2)
	c.out.BulkString(strconv.FormatInt(now.Unix(), 10))
	c.out.BulkString(strconv.Itoa(now.Nanosecond() / 1000))
	return nil
}

func selectDB(c *Client, args [][]byte) error {
	index, err := databaseIndex(args[0])
	if err == nil {
		c.db = index
	}
	return c.ok(err)
}

func clientID(c *Client, _ [][]byte) error {
	c.out.Int(c.id)
	return nil
}

func clientSetName(c *Client, args [][]byte) error { return c.ok(c.rename(args[0])) }

func (c *Client) rename(name []byte) error {
	if !isPlainWord(name) {
		return failf("Client names cannot contain spaces, newlines or special characters.")
	}
	if len(name) > maxLabel {
		return errLongLabel
	}
	c.name = string(name)
	return nil
}

func isPlainWord(word []byte) bool {
	return !slices.ContainsFunc(word, func(c byte) bool { return c < '!' || c > '~' })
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
	case !is(args[0], "LIB-NAME") && !is(args[0], "LIB-VER"):
		return failf("Unrecognized option '%s'", resp.Excerpt(args[0]))
	case !isPlainWord(args[1]):
		return failf("%s cannot contain spaces, newlines or special characters.", strings.ToLower(string(args[0])))
	case len(args[1]) > maxLabel:
		return errLongLabel
	case is(args[0], "LIB-NAME"):
		c.libName = string(args[1])
	default:
		c.libVersion = string(args[1])
	}
	return c.ok(nil)
}
