package differential

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// This file holds all that Redis itself leaves open. Everything else is compared byte for byte.

func (c command) draws() bool {
	return c.is("SPOP", "SRANDMEMBER", "HRANDFIELD", "ZRANDMEMBER", "RANDOMKEY")
}

func (c command) blocks() bool {
	return c.is("BLPOP", "BRPOP", "BLMOVE", "BRPOPLPUSH", "BLMPOP", "BZPOPMIN", "BZPOPMAX", "BZMPOP")
}

// timeless blanks what depends on the clock, or on how a stream is held, in a reply of XINFO or XPENDING.
func timeless(r reply) reply {
	isNumber := func(r reply) bool { return r.head[0] == ':' }
	n := len(r.items)
	if n >= 3 && n <= 4 && strings.Contains(r.items[0].text, "-") && isNumber(r.items[n-1]) && isNumber(r.items[n-2]) { // a pending entry
		r.items[n-2].head = ":0"
	}
	for i, item := range r.items {
		r.items[i] = timeless(item)
		if i > 0 && isNumber(item) && item.head != ":-1" && slices.Contains([]string{"idle", "inactive", "seen-time", "active-time", "radix-tree-keys", "radix-tree-nodes"}, r.items[i-1].text) {
			r.items[i].head = ":0"
		}
	}
	return r
}

func (c command) scans() bool { return c.is("SCAN", "HSCAN", "SSCAN", "ZSCAN") }

func (c command) lexical() bool {
	return strings.Contains(c.name(), "LEX") || c.is("ZRANGE", "ZRANGESTORE") && c.has("BYLEX")
}

// sortsLoosely reports whether SORT may leave some elements in any order. That is so for equal weights that are compared
// as texts, or texts that are equal up to a zero byte, and for a set that is not sorted at all.
func (c command) sortsLoosely() bool {
	return c.is("SORT", "SORT_RO") && (c.has("ALPHA") && (c.has("BY") || !c.has("STORE")) || c.has("BY") && c[1] != "d1" && !c.has("STORE"))
}

// picksAmongTies reports whether a search keeps only some members of a sorted set that was not made of places, which may all be equally far.
func (c command) picksAmongTies() bool {
	return strings.HasPrefix(c.name(), "GEO") && c.has("COUNT") && slices.ContainsFunc(c[1:min(3, len(c))], func(word string) bool { return slices.Contains(allKeys, word) })
}

// storesUnspecified reports whether what a command stores may rightly differ; see lastDigits.
func (c command) storesUnspecified() bool {
	return c.sortsLoosely() && c.has("STORE") || strings.HasPrefix(c.name(), "GEO") && c.has("STOREDIST") ||
		c.picksAmongTies() && (c.has("STORE") || c.is("GEOSEARCHSTORE"))
}

// witness returns the command to send just before c, if c's reply can only be judged by the state.
func (c command) witness() command {
	switch {
	case c.is("RANDOMKEY"):
		return command{"KEYS", "*"}
	case len(c) < 2:
	case c.is("SPOP", "SRANDMEMBER"):
		return command{"SMEMBERS", c[1]}
	case c.is("HRANDFIELD"):
		return command{"HGETALL", c[1]}
	case c.is("ZRANGESTORE") && c.lexical():
		return command{"ZRANGE", c[min(2, len(c)-1)], "0", "-1", "WITHSCORES"}
	case c.is("ZRANDMEMBER") || c.lexical():
		return command{"ZRANGE", c[1], "0", "-1", "WITHSCORES"}
	}
	return nil
}

// agree reports whether Sluice's reply is as good as Redis's. before is Redis's reply to the previous command.
func agree(c command, got, want, before reply) bool {
	switch {
	case got.equal(want):
		return true
	case got.failed() || want.failed() || got.head[0] != want.head[0]:
		return false
	case c.is("KEYS", "HKEYS", "HVALS", "SMEMBERS", "SUNION", "SINTER", "SDIFF"):
		return slices.Equal(got.elements(1), want.elements(1))
	case c.is("HGETALL"):
		return slices.Equal(got.elements(2), want.elements(2))
	case c.is("TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME"):
		return closeInTime(c, got, want)
	case c.is("HTTL", "HPTTL", "HEXPIRETIME", "HPEXPIRETIME"):
		ofKey := command{c.name()[1:]}
		return slices.EqualFunc(got.items, want.items, func(a, b reply) bool { return a.equal(b) || closeInTime(ofKey, a, b) })
	case c.picksAmongTies():
		return got.head == want.head
	case c.sortsLoosely():
		return got.head == want.head && (c.has("LIMIT") || slices.Equal(got.elements(1), want.elements(1)))
	case c.is("OBJECT") && c.has("ENCODING"): // see grownEncoding
		return !got.null() && slices.Contains([]string{"raw", "embstr", "listpack", "listpackex", "hashtable", "skiplist", "quicklist"}, want.text)
	case c.draws():
		return got.sameShape(want) && validDraw(c, got, before)
	case c.scans(): // one page says little, so run.iterate compares whole iterations
		return len(got.items) == 2 && got.items[0].sameShape(want.items[0]) && got.items[1].head[0] == want.items[1].head[0]
	}
	return c.lexical() && !level(before)
}

// closeInTime allows for the two servers having run a command at different moments.
func closeInTime(c command, got, want reply) bool {
	a, _ := strconv.ParseInt(got.head[1:], 10, 64)
	b, _ := strconv.ParseInt(want.head[1:], 10, 64)
	perSecond := int64(1)
	if c.is("PTTL", "PEXPIRETIME") {
		perSecond = 1000
	}
	if since := b/perSecond - fixedDeadline; c.is("EXPIRETIME", "PEXPIRETIME") && since >= 0 && since < 5 {
		return false // it was given as a time of day
	}
	return a > 0 && b > 0 && max(a-b, b-a) <= int64(harness.Patience.Seconds())*perSecond
}

// validDraw reports whether all that was drawn is in the key, and is distinct unless the count is negative.
func validDraw(c command, got, whole reply) bool {
	width := 1
	if len(c) == 4 {
		width = 2
	} else if c.is("HRANDFIELD", "ZRANDMEMBER") {
		var names []reply
		for pair := range slices.Chunk(whole.leaves(), 2) {
			names = append(names, pair[0])
		}
		whole = reply{items: names}
	}
	drawn, all := got.elements(width), whole.elements(width)
	for i, element := range drawn {
		if _, found := slices.BinarySearch(all, element); !found || i > 0 && element == drawn[i-1] && c[2][0] != '-' {
			return false
		}
	}
	return true
}

// level reports whether all scores are equal. Otherwise ranges by name are unspecified.
func level(withScores reply) bool {
	leaves := withScores.leaves()
	for i := 3; i < len(leaves); i += 2 {
		if !leaves[i].equal(leaves[1]) {
			return false
		}
	}
	return true
}

// iteration follows a scan that starts at 0 to its end, and returns the distinct elements.
func iteration(conn *harness.Conn, c command, cursorAt int, page reply) []string {
	c, found := slices.Clone(c), reply{items: []reply{}}
	for {
		found.items = append(found.items, page.items[1].items...)
		c[cursorAt] = page.items[0].text
		if c[cursorAt] == "0" {
			break
		}
		page = overlook(c, ask(conn, c...))
		if page.failed() {
			return []string{page.head}
		}
	}
	if c.is("HSCAN", "ZSCAN") && !c.has("NOVALUES") {
		return slices.Compact(found.elements(2))
	}
	return slices.Compact(found.elements(1))
}
