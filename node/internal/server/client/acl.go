package client

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// The users are fixed, and their passwords come from files. So ACL only describes them.

// users returns their names. Without a password of its own, admin is another name for default.
func (s *Service) users() []string {
	if s.credentials.HasAdminPassword() {
		return []string{credentials.AdminUser, credentials.DefaultUser}
	}
	return []string{credentials.DefaultUser}
}

// rules describes a user in Redis's terms. They never include the digest of a password.
func (s *Service) rules(user string) (flags []string, commands string) {
	flags, commands = []string{"on"}, "+@all"
	if user == credentials.AdminUser {
		return flags, commands
	}
	if _, open := s.credentials.Anonymous(); open {
		flags = append(flags, "nopass")
	}
	if s.credentials.HasAdminPassword() {
		commands += " -@admin"
	}
	return flags, commands
}

func aclWhoAmI(c *Client, _ [][]byte) error {
	c.out.BulkString(c.user.Name)
	return nil
}

func aclUsers(c *Client, _ [][]byte) error {
	replyStrings(c, c.service.users())
	return nil
}

func aclList(c *Client, _ [][]byte) error {
	var lines []string
	for _, user := range c.service.users() {
		flags, commands := c.service.rules(user)
		lines = append(lines, fmt.Sprintf("user %s %s ~* &* %s", user, strings.Join(flags, " "), commands))
	}
	replyStrings(c, lines)
	return nil
}

func aclGetUser(c *Client, args [][]byte) error {
	user := engine.Excerpt(args[0])
	if !slices.Contains(c.service.users(), user) {
		c.out.Null()
		return nil
	}
	flags, commands := c.service.rules(user)
	c.out.Map(6)
	c.out.BulkString("flags")
	c.out.Set(len(flags))
	for _, flag := range flags {
		c.out.BulkString(flag)
	}
	c.out.BulkString("passwords")
	c.out.Array(0)
	engine.TextField(&c.out, "commands", commands)
	engine.TextField(&c.out, "keys", "~*")
	engine.TextField(&c.out, "channels", "&*")
	c.out.BulkString("selectors")
	c.out.Array(0)
	return nil
}

func aclCat(c *Client, args [][]byte) error {
	members := map[string][]string{}
	for _, cmd := range c.service.table.Commands() {
		for _, category := range cmd.Categories() {
			name := strings.TrimPrefix(category, "@")
			members[name] = append(members[name], cmd.ID())
		}
	}
	switch len(args) {
	case 0:
		replyStrings(c, slices.Sorted(maps.Keys(members)))
	case 1:
		commands, known := members[strings.ToLower(engine.Excerpt(args[0]))]
		if !known {
			return engine.Failf("Unknown category '%s'", engine.Excerpt(args[0]))
		}
		replyStrings(c, commands)
	default:
		return engine.ErrArity
	}
	return nil
}

func aclGenPass(c *Client, args [][]byte) error {
	const mostBits = 4096
	bits, ok := int64(256), true
	if len(args) > 0 {
		bits, ok = crdt.ParseInt(args[0])
	}
	switch {
	case len(args) > 1:
		return engine.ErrArity
	case !ok:
		return engine.ErrNotInteger
	case bits < 1 || bits > mostBits:
		return engine.Failf("ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", mostBits)
	}
	random := make([]byte, (bits+7)/8)
	_, _ = rand.Read(random) // it never fails
	c.out.BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}
