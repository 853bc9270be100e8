package client

import (
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// The bounds of an entry and the defaults are Redis's.
const (
	slowWords         = 32
	slowWordBytes     = 128
	defaultSlowerThan = 10_000
	defaultSlowLength = 128
	maxSlowLength     = 10_000
)

// slowlog is the most recent commands that took long. It is safe for concurrent use.
type slowlog struct {
	slowerThan atomic.Int64 // microseconds; negative turns it off
	maxLength  atomic.Int64

	mu      sync.Mutex
	entries []slowEntry // oldest first
	nextID  int64
}

type slowEntry struct {
	id         int64
	at         time.Time
	took       time.Duration
	words      []string
	addr       netip.AddrPort
	name, user string
}

func (l *slowlog) wants(took time.Duration) bool {
	threshold := l.slowerThan.Load()
	return threshold >= 0 && took.Microseconds() >= threshold
}

func (l *slowlog) add(entry slowEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.id = l.nextID
	l.nextID++
	l.entries = append(l.entries, entry)
	l.trim()
}

// trim needs l.mu.
func (l *slowlog) trim() {
	surplus := max(len(l.entries)-int(l.maxLength.Load()), 0)
	clear(l.entries[:surplus])
	l.entries = l.entries[surplus:]
}

// seenBy returns the entries that a user may see, newest first. As in CLIENT LIST, only an admin sees those of others.
func (l *slowlog) seenBy(user credentials.User) (entries []slowEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trim() // the length may have been lowered
	for _, entry := range slices.Backward(l.entries) {
		if user.Admin || entry.user == user.Name {
			entries = append(entries, entry)
		}
	}
	return entries
}

func slowlogGet(c *Client, args [][]byte) error {
	count, ok := int64(10), true
	if len(args) > 0 {
		count, ok = crdt.ParseInt(args[0])
	}
	switch {
	case len(args) > 1:
		return engine.Failf("unknown subcommand or wrong number of arguments for 'GET'. Try SLOWLOG HELP.")
	case !ok || count < -1:
		return engine.Failf("count should be greater than or equal to -1")
	}
	entries := c.service.slowlog.seenBy(c.user)
	if count >= 0 {
		entries = entries[:min(count, int64(len(entries)))]
	}
	c.out.Array(len(entries))
	for _, entry := range entries {
		c.out.Array(6)
		c.out.Int(entry.id)
		c.out.Int(entry.at.Unix())
		c.out.Int(entry.took.Microseconds())
		replyStrings(c, entry.words)
		c.out.BulkString(entry.addr.String())
		c.out.BulkString(entry.name)
	}
	return nil
}

func replyStrings(c *Client, texts []string) {
	c.out.Array(len(texts))
	for _, text := range texts {
		c.out.BulkString(text)
	}
}

func slowlogLen(c *Client, _ [][]byte) error {
	c.out.Int(int64(len(c.service.slowlog.seenBy(c.user))))
	return nil
}

func slowlogReset(c *Client, _ [][]byte) error {
	l := &c.service.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
	return c.ctx.OK(nil)
}
