// Package words puts a cluster's status into the words that the terminal and the
// status page share. It may import node/admin.
package words

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluicedb/sluice/node/admin"
)

// Role is a member's part in Raft.
func Role(status admin.Status, m admin.Member) string {
	switch {
	case m.Name == status.Leader:
		return "leader"
	case m.Voter:
		return "voter"
	}
	return "non-voter"
}

// State says whether a member serves data.
func State(m admin.Member) string {
	switch {
	case m.Fenced:
		return "fenced"
	case len(m.SkippedBy) > 0:
		return "late"
	case m.Reachable:
		return "up"
	}
	return "unreachable"
}

// Site names a member's site.
func Site(m admin.Member) string { return cmp.Or(m.Site, "-") }

// Modes gives the commonest mode of the databases, and then those that have another.
func Modes(modes []string) string {
	databases := map[string][]string{}
	for db, mode := range modes {
		databases[mode] = append(databases[mode], strconv.Itoa(db))
	}
	names := slices.Sorted(maps.Keys(databases))
	slices.SortStableFunc(names, func(a, b string) int { return len(databases[b]) - len(databases[a]) })
	for i := 1; i < len(names); i++ {
		names[i] += " in " + english.PluralWord(len(databases[names[i]]), "database", "") + " " + strings.Join(databases[names[i]], ", ")
	}
	return strings.Join(names, "; ")
}

// Keys is a member's count of keys, if it is known.
func Keys(m admin.Member) string {
	if !m.Reachable {
		return "-"
	}
	return humanize.Comma(m.Keys)
}

// Storage says where a member keeps its data.
func Storage(m admin.Member) string {
	if m.Disk {
		return "disk"
	}
	return "memory"
}

// OptIn says which flushes a member consents to.
func OptIn(m admin.Member) string {
	switch {
	case m.AllowFlush:
		return "yes"
	case m.AllowFlushDB:
		return "flushdb"
	}
	return "no"
}

// Eviction gives the members' --maxmemory-policy, or nothing if none of them has one that evicts.
func Eviction(members []admin.Member) string {
	if len(members) == 0 {
		return ""
	}
	if !admin.PoliciesDiffer(members) {
		return members[0].Policy
	}
	var each []string
	for _, m := range members {
		each = append(each, m.Name+" has "+cmp.Or(m.Policy, "noeviction"))
	}
	return "none, since " + english.WordSeries(each, "and")
}

// Count gives a number with its noun, as in "1 key" and "1,200 keys".
func Count[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

// Size gives bytes in units of 1024.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Span gives seconds in at most two units.
func Span(seconds float64) string {
	const day = 24 * time.Hour
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < day:
		return fmt.Sprintf("%dh", d/time.Hour) + unlessZero(int64(d%time.Hour/time.Minute), "m")
	default:
		return fmt.Sprintf("%dd", d/day) + unlessZero(int64(d%day/time.Hour), "h")
	}
}

func unlessZero(n int64, unit string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d%s", n, unit)
}

// Ago says how long before now something happened.
func Ago(then, now time.Time) string {
	return Span(max(now.Sub(then), 0).Round(time.Second).Seconds()) + " ago"
}

// Share is how much of its cap a stream retains, in per cent.
func Share(s admin.Stream) int64 { return s.RetainedBytes * 100 / max(s.MaxRetainedBytes, 1) }

// CopyLag is how far behind a backup or a DR copy is, if that is known.
func CopyLag(tag admin.TagState) string {
	if tag.LagSeconds == 0 {
		return "-"
	}
	return Span(tag.LagSeconds)
}

// NotableLag is the seconds of lag that stand out. Less is within a heartbeat or two.
const NotableLag = 2

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:"

// Shell quotes s, if it must, as one line that a shell reads back.
func Shell(s string) string {
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	if quoted := strconv.Quote(s); quoted[1:len(quoted)-1] != s {
		return "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
