package command

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

// profile is what other clients may see of one.
type profile struct {
	name, user          string
	libName, libVersion string
	db                  int
	resp3, blocked      bool
	last                *spec
	active              time.Duration // the node's uptime at its last command
	queued, queuedBytes int           // queued is -1 outside MULTI
	read, readSpace     int
	argBytes            int
	replies, replySpace int
}

// publish brings INFO and CLIENT LIST up to date with this client. It happens once a
// batch, and before a command that waits or reports, which passes its arguments.
func (c *Client) publish(args [][]byte, blocked bool) {
	c.publishCounts()
	p := profile{
		name: c.name, user: c.user.Name, libName: c.libName, libVersion: c.libVersion, db: c.db,
		resp3: c.out.RESP3, blocked: blocked, last: c.last, active: c.published, queued: -1,
		read: c.lastRead, readSpace: c.readSpace, replySpace: cap(c.out.Bytes()),
	}
	if !c.authenticated {
		p.user = credentials.DefaultUser
	}
	if c.multi != nil {
		p.queued, p.queuedBytes = len(c.multi.commands), c.multi.bytes
	}
	for _, arg := range args {
		p.argBytes += len(arg)
	}
	if args != nil {
		p.replies = c.out.Len()
	}
	c.profileMu.Lock()
	c.profile = p
	c.profileMu.Unlock()
}

// seen may be called by any goroutine.
func (c *Client) seen() profile {
	c.profileMu.Lock()
	defer c.profileMu.Unlock()
	return c.profile
}

// listLine may be called by any goroutine. Client libraries need most of these fields to be there.
func (c *Client) listLine() string {
	p, now, flags, last := c.seen(), c.service.uptime(), "N", "NULL"
	if p.blocked {
		flags = "b"
	} else if p.queued >= 0 {
		flags = "x"
	}
	if p.last != nil {
		last = p.last.id()
	}
	chunks, backlog := c.conn.Backlog()
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=0 psub=0 ssub=0 multi=%d "+
		"qbuf=%d qbuf-free=%d argv-mem=%d multi-mem=%d obl=%d oll=%d omem=%d tot-mem=%d cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.conn.Addr(), c.conn.LocalAddress(), p.name, (now-c.born)/time.Second, (now-p.active)/time.Second, flags, p.db, p.queued,
		p.read, p.readSpace-p.read, p.argBytes, p.queuedBytes, p.replies, chunks, backlog, int64(p.readSpace+p.queuedBytes+p.replySpace)+backlog,
		last, p.user, either(p.resp3, 3, 2), p.libName, p.libVersion)
}

func clientInfo(c *Client, args [][]byte) error {
	c.publish(args, false)
	c.out.Verbatim(c.listLine())
	return nil
}

func clientList(c *Client, args [][]byte) error {
	var listed []*Client
	switch {
	case len(args) == 0:
		listed = c.service.connected()
	case len(args) == 2 && is(args[0], "TYPE"):
		if normal, err := isNormalType(args[1]); err != nil {
			return err
		} else if normal {
			listed = c.service.connected()
		}
	case len(args) >= 2 && is(args[0], "ID"):
		for _, arg := range args[1:] {
			id, ok := crdt.ParseInt(arg)
			if !ok {
				return failf("Invalid client ID")
			}
			if other := c.service.client(id); other != nil {
				listed = append(listed, other)
			}
		}
	default:
		return errSyntax
	}
	c.publish(args, false)
	var lines strings.Builder
	for _, other := range listed {
		if lines.WriteString(other.listLine()); lines.Len() > maxReply {
			return errLongReply
		}
	}
	c.out.Verbatim(lines.String())
	return nil
}

// isNormalType reports whether a type is that of every client here.
func isNormalType(word []byte) (bool, error) {
	if is(word, "NORMAL") || is(word, "MASTER") || is(word, "REPLICA") || is(word, "SLAVE") || is(word, "PUBSUB") {
		return is(word, "NORMAL"), nil
	}
	return false, failf("Unknown client type '%s'", resp.Excerpt(word))
}

// killFilter chooses clients. A nil or zero field matches all.
type killFilter struct {
	id                int64
	addr, laddr, user []byte
	otherType, spare  bool // spare is SKIPME
}

func parseKillFilter(args [][]byte) (killFilter, error) {
	f := killFilter{spare: true}
	for pair := range slices.Chunk(args, 2) {
		if len(pair) < 2 {
			return f, errSyntax
		}
		switch word, value := pair[0], append([]byte{}, pair[1]...); {
		case is(word, "ID"):
			var ok bool
			if f.id, ok = crdt.ParseInt(value); !ok || f.id < 1 {
				return f, failf("client-id should be greater than 0")
			}
		case is(word, "TYPE"):
			normal, err := isNormalType(value)
			if f.otherType = !normal; err != nil {
				return f, err
			}
		case is(word, "ADDR"):
			f.addr = value
		case is(word, "LADDR"):
			f.laddr = value
		case is(word, "USER"):
			if f.user = value; string(value) != credentials.DefaultUser && string(value) != credentials.AdminUser {
				return f, failf("No such user '%s'", resp.Excerpt(value))
			}
		case is(word, "SKIPME") && (is(value, "YES") || is(value, "NO")):
			f.spare = is(value, "YES")
		default:
			return f, errSyntax
		}
	}
	return f, nil
}

func (f killFilter) matches(c *Client) bool {
	fits := func(want []byte, have string) bool { return want == nil || string(want) == have }
	return !f.otherType && (f.id == 0 || f.id == c.id) &&
		fits(f.addr, c.conn.Addr().String()) && fits(f.laddr, c.conn.LocalAddress().String()) && fits(f.user, c.seen().user)
}

func clientKill(c *Client, args [][]byte) error {
	if len(args) == 1 {
		if c.kill(killFilter{addr: append([]byte{}, args[0]...)}) == 0 {
			return failf("No such client")
		}
		return c.ok(nil)
	}
	filter, err := parseKillFilter(args)
	if err == nil {
		c.publish(args, false)
		c.out.Int(c.kill(filter))
	}
	return err
}

func (c *Client) kill(filter killFilter) (killed int64) {
	for _, other := range c.service.connected() {
		switch {
		case !filter.matches(other), other == c && filter.spare:
			continue
		case other == c:
			c.quitting = true // after the reply
		default:
			c.service.forget(other)
			other.conn.HangUp()
		}
		killed++
	}
	if killed > 0 {
		c.service.log.Info("CLIENT KILL closed connections", "count", killed, "user", c.user.Name, "client", c.conn.Addr().String())
	}
	return killed
}
