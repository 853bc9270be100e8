package differential

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

const (
	pipelineDepth = 64
	dumpEvery     = 1000 // commands
	restartEvery  = 5    // dumps
	maxFailures   = 12
)

// client is one connection to each server.
type client struct {
	sluice, redis  *harness.Conn
	multi, watches bool
	queued         []command
}

// run is one Sluice and one Redis, which should be in the same state.
type run struct {
	setup
	t       *testing.T
	node    *harness.Node
	redis   string
	clients [2]*client

	current   int       // the client that pending is for
	pending   []command // not yet sent
	got, want reply     // the last replies
	history   []step
	diverged  bool

	sent, compared, restarts, failures int
	succeeded                          map[string]bool
}

func newRun(t *testing.T, s setup, program string) *run {
	r := &run{setup: s, t: t, redis: startServer(t, program), node: startSluice(t, s.disk), succeeded: map[string]bool{}}
	r.connect()
	return r
}

func (r *run) connect() {
	r.node.Await("0", "EXISTS", "ready")
	for i, old := range r.clients {
		if old != nil {
			_, _ = old.sluice.Close(), old.redis.Close()
		}
		c := &client{sluice: r.node.Dial(), redis: harness.Dial(r.t, r.redis, nil)}
		if ask(c.sluice, "HELLO", r.protocol).failed() || ask(c.redis, "HELLO", r.protocol).failed() {
			r.t.Fatal("HELLO was refused")
		}
		r.clients[i] = c
	}
}

// play sends n commands. After a difference it starts afresh, so that one run can show several.
func (r *run) play(g *generator, n int) {
	for dumps := 1; r.sent < n && r.failures < maxFailures; {
		for _, s := range g.episode() {
			r.sent++
			r.do(s)
		}
		if r.sent >= min(dumps*dumpEvery, n) {
			r.flush()
			if r.disk && dumps%restartEvery == 0 {
				r.restart()
			}
			r.dump()
			dumps++
		}
		r.startAfreshIfDiverged()
	}
}

func (r *run) startAfreshIfDiverged() {
	if r.diverged {
		r.flush()
		r.connect()
		r.diverged, r.history = false, nil
		r.now(command{"FLUSHALL"})
	}
}

// restart is by turns a crash and a clean stop.
func (r *run) restart() {
	r.restarts++
	if r.restarts%2 == 1 {
		r.node.Kill()
	}
	r.node.Restart()
	r.connect()
}

// do sends a step, with what it takes to judge it and to keep both states the same.
func (r *run) do(s step) {
	if s.client != r.current {
		r.flush()
		r.current = s.client
	}
	c, conn := s.command, r.clients[s.client]
	if c.is("FLUSHALL", "FLUSHDB") {
		r.flush()
		if conn.multi { // see flushInMulti
			return
		}
	}
	if c.is("XGROUP", "XREADGROUP", "XACK", "XCLAIM", "XAUTOCLAIM", "XSETID", "LTRIM", "PFCOUNT", "PFMERGE") || c.is("BITFIELD") && c.has("FAIL") {
		r.flush()
		if r.clients[0].watches || r.clients[1].watches { // see watchedGroup, watchedTrim, sketchBytes and refusedGrowth
			return
		}
	}
	if c.is("WATCH") { // those commands may be queued already
		r.flush()
		if other := r.clients[1-s.client]; other.multi {
			return
		}
	}
	if c.blocks() {
		r.flush()
		if !conn.multi { // there it does not wait
			r.pending = append(r.pending, command{"MULTI"}, c, command{"EXEC"})
			return
		}
	}
	if c.is("SORT", "SORT_RO") { // Redis's takes an earlier command's number that was out of range for its own, until it has read another
		r.pending = append(r.pending, command{"ZADD", "unset", "XX", "1.5", "a"})
	}
	if witness := c.witness(); witness != nil {
		r.pending = append(r.pending, witness)
	}
	r.pending = append(r.pending, c)
	switch {
	case len(c) < 2:
	case c.is("SET") && (c.has("EXAT") || c.has("PXAT")): // see bornExpired
		r.pending = append(r.pending, command{"SETNX", c[1], "was unset"})
	case c.storesUnspecified():
		for _, key := range c[1:] { // one of these is the destination
			r.pending = append(r.pending, command{"SET", key, "unspecified"}, command{"DEL", key})
		}
	case c.scans():
		r.iterate(c)
	case c.is("SPOP"): // each side popped its own, so both get all back, and a seed always leads to one state
		r.flush()
		if conn.multi {
			r.now(command{"DEL", c[1]})
		} else if !r.want.failed() && !r.got.equal(r.want) {
			r.now(slices.Concat(command{"SADD", c[1]}, r.got.texts(), r.want.texts()))
		}
	case c.lexical() && c.is("ZREMRANGEBYLEX", "ZRANGESTORE"):
		r.pending = r.pending[:len(r.pending)-1]
		r.flush()
		unspecified := conn.multi || !level(r.want)
		r.now(c)
		if unspecified {
			r.now(command{"SET", c[1], "unspecified"})
			r.now(command{"DEL", c[1]})
		}
	}
	if len(r.pending) >= pipelineDepth {
		r.flush()
	}
}

// now returns Redis's reply.
func (r *run) now(c command) reply {
	r.pending = append(r.pending, c)
	r.flush()
	return r.want
}

// flush sends what is pending to both servers, and compares the replies.
func (r *run) flush() {
	if len(r.pending) == 0 {
		return
	}
	conn := r.clients[r.current]
	send(conn.sluice, r.pending...)
	send(conn.redis, r.pending...)
	for _, c := range r.pending {
		r.history = append(r.history[max(0, len(r.history)-4*dumpEvery):], step{r.current, c})
		got, want := receive(conn.sluice), receive(conn.redis)
		if c.is("EXEC") && got.head == want.head && want.items != nil {
			for i, queued := range conn.queued {
				r.judge(queued, got.items[i], want.items[i])
			}
			r.succeeded["EXEC"] = true
		} else {
			r.judge(c, got, want)
		}
		switch {
		case want.head == "+QUEUED":
			conn.queued = append(conn.queued, c)
		case c.is("MULTI") && !want.failed():
			conn.multi = true
		case c.is("EXEC") || c.is("DISCARD") && !want.failed():
			conn.multi, conn.watches, conn.queued = false, conn.watches && !conn.multi, nil
		case c.is("WATCH"):
			conn.watches = true
		}
	}
	r.pending = r.pending[:0]
}

func (r *run) judge(c command, got, want reply) {
	got, want = overlook(c, got), overlook(c, want)
	r.compared++
	if !agree(c, got, want, r.want) {
		r.fail(c, got.String(), want.String())
	} else if !want.failed() && want.head != "+QUEUED" {
		r.succeeded[c.name()] = true
	}
	r.got, r.want = got, want
}

// iterate compares all pages of a scan, whose first is pending.
func (r *run) iterate(c command) {
	conn, cursorAt := r.clients[r.current], 2
	if c.is("SCAN") {
		cursorAt = 1
	}
	r.flush()
	if r.diverged || r.want.items == nil || c[cursorAt] != "0" {
		return
	}
	if got, want := iteration(conn.sluice, c, cursorAt, r.got), iteration(conn.redis, c, cursorAt, r.want); !slices.Equal(got, want) {
		r.fail(c, fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
}

// dump compares every key of every database.
func (r *run) dump() {
	r.do(step{1, command{"DISCARD"}})
	for db := 15; db >= 0; db-- {
		r.pending = append(r.pending, command{"SELECT", strconv.Itoa(db)}, command{"DBSIZE"})
		for _, key := range slices.Sorted(slices.Values(r.now(command{"KEYS", "*"}).texts())) {
			if slices.Contains(sketches, key) { // see sketchBytes
				r.pending = append(r.pending, command{"PFCOUNT", key})
				continue
			}
			r.pending = append(r.pending, slices.Concat(command{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(members))}, members))
			r.pending = append(r.pending, command{"TYPE", key}, command{"PEXPIRETIME", key}, command{"GET", key}, command{"HGETALL", key}, command{"SMEMBERS", key}, command{"ZRANGE", key, "0", "-1", "WITHSCORES"},
				command{"LRANGE", key, "0", "-1"}, command{"XINFO", "STREAM", key, "FULL", "COUNT", "0"})
		}
	}
	r.flush()
}
