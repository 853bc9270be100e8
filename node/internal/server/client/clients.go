package client

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// profile is what other clients may see of one.
type profile struct {
	labels
	user                string
	db                  int
	resp3, blocked      bool
	monitors            bool
	subscriptions       [pubsub.Kinds]int
	last                *engine.Command
	active              time.Duration // the node's uptime at its last command
	queued, queuedBytes int           // queued is -1 outside MULTI
	read, readSpace     int
	argBytes            int
	replies, replySpace int
}

// publish brings INFO and CLIENT LIST up to date with this client. It happens once a
// batch, and before a command that waits or reports, which passes its arguments.
func (c *Client) publish(args [][]byte, blocked bool) {
	now := c.publishCounts()
	p := profile{
		labels: c.labels, user: c.user.Name, db: c.ctx.DB,
		resp3: c.out.RESP3, blocked: blocked, last: c.last, active: now, queued: -1, subscriptions: c.subscribed.counts(),
		read: c.lastRead, readSpace: c.readSpace, replySpace: cap(c.out.Bytes()), monitors: c.subscribed.monitors,
	}
	if !c.authenticated {
		p.user = credentials.DefaultUser
	}
	if c.multi != nil {
		p.queued, p.queuedBytes = len(c.multi.calls), c.multi.bytes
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

// publishCounts adds the client's counts to the node's, and returns the node's uptime.
func (c *Client) publishCounts() time.Duration {
	if c.input > 0 {
		c.service.meter.input.Add(c.input)
		c.input = 0
	}
	return c.runner.Publish()
}

// seen may be called by any goroutine.
func (c *Client) seen() profile {
	c.profileMu.Lock()
	defer c.profileMu.Unlock()
	return c.profile
}

// listLine may be called by any goroutine. Client libraries need most of these fields to be there.
func (c *Client) listLine() string {
	p, now, flags, last := c.seen(), c.service.table.Uptime(), "N", "NULL"
	switch {
	case p.monitors:
		flags = "O"
	case p.blocked:
		flags = "b"
	case p.queued >= 0:
		flags = "x"
	case p.kind() == pubSubType:
		flags = "P"
	}
	if p.last != nil {
		last = p.last.ID()
	}
	chunks, backlog := c.conn.Backlog()
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d "+
		"qbuf=%d qbuf-free=%d argv-mem=%d multi-mem=%d obl=%d oll=%d omem=%d tot-mem=%d cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.conn.Addr(), c.conn.LocalAddress(), p.name, (now-c.born)/time.Second, (now-p.active)/time.Second, flags, p.db,
		p.subscriptions[pubsub.Channel], p.subscriptions[pubsub.Pattern], p.subscriptions[pubsub.Shard], p.queued,
		p.read, p.readSpace-p.read, p.argBytes, p.queuedBytes, p.replies, chunks, backlog, int64(p.readSpace+p.queuedBytes+p.replySpace)+backlog,
		last, p.user, protocol(p.resp3), p.libName, p.libVersion)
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
	case len(args) == 2 && engine.Is(args[0], "TYPE"):
		kind, err := parseType(args[1])
		if err != nil {
			return err
		}
		listed = slices.DeleteFunc(c.service.connected(), func(other *Client) bool { return other.seen().kind() != kind })
	case len(args) >= 2 && engine.Is(args[0], "ID"):
		for _, arg := range args[1:] {
			id, ok := crdt.ParseInt(arg)
			if !ok {
				return engine.Failf("Invalid client ID")
			}
			if other := c.service.client(id); other != nil {
				listed = append(listed, other)
			}
		}
	default:
		return engine.ErrSyntax
	}
	c.publish(args, false)
	var lines strings.Builder
	for _, other := range listed {
		if !c.user.Admin && other.seen().user != c.user.Name { // job queues look for their workers here
			continue
		}
		lines.WriteString(other.listLine())
		if lines.Len() > engine.MaxReply {
			return engine.ErrLongReply
		}
	}
	c.out.Verbatim(lines.String())
	return nil
}

// The types that a client here can have.
const (
	normalType = "normal"
	pubSubType = "pubsub"
)

func (p profile) kind() string {
	return choose(p.subscriptions == [pubsub.Kinds]int{}, normalType, pubSubType)
}

func parseType(word []byte) (string, error) {
	for _, kind := range []string{normalType, pubSubType, "master", "replica", "slave"} {
		if engine.Is(word, kind) {
			return kind, nil
		}
	}
	return "", engine.Failf("Unknown client type '%s'", engine.Excerpt(word))
}

// killFilter chooses clients. A nil or zero field matches all.
type killFilter struct {
	id                int64
	addr, laddr, user []byte
	kind              string
	spare             bool // SKIPME
}

func parseKillFilter(args [][]byte) (killFilter, error) {
	f := killFilter{spare: true}
	for pair := range slices.Chunk(args, 2) {
		if len(pair) < 2 {
			return f, engine.ErrSyntax
		}
		word, value := pair[0], append([]byte{}, pair[1]...)
		switch {
		case engine.Is(word, "ID"):
			var ok bool
			f.id, ok = crdt.ParseInt(value)
			if !ok || f.id < 1 {
				return f, engine.Failf("client-id should be greater than 0")
			}
		case engine.Is(word, "TYPE"):
			var err error
			f.kind, err = parseType(value)
			if err != nil {
				return f, err
			}
		case engine.Is(word, "ADDR"):
			f.addr = value
		case engine.Is(word, "LADDR"):
			f.laddr = value
		case engine.Is(word, "USER"):
			f.user = value
			if string(value) != credentials.DefaultUser && string(value) != credentials.AdminUser {
				return f, engine.Failf("No such user '%s'", engine.Excerpt(value))
			}
		case engine.Is(word, "SKIPME") && (engine.Is(value, "YES") || engine.Is(value, "NO")):
			f.spare = engine.Is(value, "YES")
		default:
			return f, engine.ErrSyntax
		}
	}
	return f, nil
}

func (f killFilter) matches(c *Client) bool {
	fits := func(want []byte, have string) bool { return want == nil || string(want) == have }
	return (f.kind == "" || f.kind == c.seen().kind()) && (f.id == 0 || f.id == c.id) &&
		fits(f.addr, c.conn.Addr().String()) && fits(f.laddr, c.conn.LocalAddress().String()) && fits(f.user, c.seen().user)
}

func clientKill(c *Client, args [][]byte) error {
	if len(args) == 1 {
		if kill(c, killFilter{addr: append([]byte{}, args[0]...)}) == 0 {
			return engine.Failf("No such client")
		}
		return c.ctx.OK(nil)
	}
	filter, err := parseKillFilter(args)
	if err == nil {
		c.publish(args, false)
		c.out.Int(kill(c, filter))
	}
	return err
}

func kill(c *Client, filter killFilter) (killed int64) {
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
