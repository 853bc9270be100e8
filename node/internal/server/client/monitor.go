package client

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

// A line is made while its command's batch holds the database's lock, so it shows only the start of a huge command.
const (
	monitorWords     = 128
	monitorWordBytes = 4 << 10
)

// monitors is the clients that have called MONITOR. They get their lines as subscribers get
// messages, so nobody waits for one, and one that falls too far behind is cut off.
type monitors struct {
	count atomic.Int64 // of mailboxes, for a look that takes no lock

	mu        sync.RWMutex
	mailboxes []*mailbox
}

// set adds a monitor or removes it, unless that has been done. One that has been removed gets no more lines.
func (m *monitors) set(box *mailbox, wanted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mailboxes = slices.DeleteFunc(m.mailboxes, func(other *mailbox) bool { return other == box })
	if wanted {
		m.mailboxes = append(m.mailboxes, box)
	}
	m.count.Store(int64(len(m.mailboxes)))
}

// send leaves out the monitor whose own command it was.
func (m *monitors) send(lines []byte, own *mailbox) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, box := range m.mailboxes {
		if box != own {
			box.post(func(w *resp.Writer) { w.Raw(lines) })
		}
	}
}

func monitor(c *Client, _ [][]byte) error {
	c.service.log.Info("a client began to MONITOR", "user", c.user.Name, "client", c.conn.Addr().String())
	c.changeSubscriptions(func() {
		c.subscribed.monitors = true
		c.service.monitors.set(c.subscribed.mailbox, true)
		c.out.OK()
	})
	return nil
}

// show tells the monitors of a command that began some time ago. As in Redis, they see no admin command,
// the commands of a transaction come just before its EXEC, and those of a script just after it.
func (c *Client) show(s sighting, ago time.Duration) {
	if !c.observed.monitored || s.cmd.Has(engine.AdminOnly) {
		return
	}
	began, from := time.Now().Add(-ago), c.conn.Addr().String()
	var lines []byte
	plan := engine.Plan{DB: s.db}
	for _, call := range c.observed.executed {
		queued := sighting{cmd: call.Command(), words: call.Words()}
		if !queued.cmd.Has(engine.AdminOnly) && len(lines) <= MaxUnread { // any more would cut the monitors off anyway
			lines = appendMonitorLine(lines, began, plan.DB, from, queued.shown())
		}
		if queued.cmd.Name == "SELECT" {
			queued.cmd.Plan(&plan, call.Args())
		}
	}
	lines = appendMonitorLine(lines, began, plan.DB, from, s.shown())
	c.service.monitors.send(append(lines, c.runner.TakeTraced()...), c.subscribed.mailbox)
}

// describeScripted is an engine.Describer. No command that a script may call takes a secret.
func describeScripted(dst []byte, db int, words [][]byte) []byte {
	return appendMonitorLine(dst, time.Now(), db, "lua", words)
}

func appendMonitorLine(dst []byte, at time.Time, db int, from string, words [][]byte) []byte {
	dst = fmt.Appendf(dst, "+%d.%06d [%d %s]", at.Unix(), at.Nanosecond()/1000, db, from)
	for _, word := range abridge(words, monitorWords, monitorWordBytes) {
		dst = appendQuoted(append(dst, ' '), word)
	}
	return append(dst, "\r\n"...)
}

// appendQuoted escapes a word as Redis does, which is byte by byte, and so not as strconv would.
func appendQuoted(dst []byte, word string) []byte {
	const special, escapes, digits = "\\\"\n\r\t\a\b", `\"nrtab`, "0123456789abcdef"
	dst = append(dst, '"')
	for _, b := range []byte(word) {
		switch i := strings.IndexByte(special, b); {
		case i >= 0:
			dst = append(dst, '\\', escapes[i])
		case b < ' ' || b > '~':
			dst = append(dst, '\\', 'x', digits[b>>4], digits[b&15])
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
