package client

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/redis"
)

// oneOfEachKind makes the keys that the fuzzed commands meet.
var oneOfEachKind = []string{
	"SET k 10", "HSET h f 1 g text", "HEXPIRE h 1000 FIELDS 1 g", "SADD s a b 3", "ZADD z 1 a 2 b", "RPUSH l c a b", "PFADD p a b", "GEOADD g 13 52 a 14 53 b",
	"XADD x 1-1 f v", "XADD x 2-1 f v", "XGROUP CREATE x group 0", "XREADGROUP GROUP group me COUNT 1 STREAMS x >", "TLOG INS t v 1", `UJSON SET u a 1`,
}

// dataCommands returns the rows of the commands that need no cluster.
func dataCommands() (rows []engine.Row) {
	for _, group := range slices.Concat(redis.Groups(), redis.PlainGroups(), redis.JylisGroups()) {
		rows = append(rows, slices.DeleteFunc(slices.Clone(group.Rows), func(row engine.Row) bool { return row.Route != engine.ToKeys })...)
	}
	return rows
}

// Any arguments of any data command are answered, and leave every key readable.
// They run in a transaction, where no command blocks.
func FuzzArguments(f *testing.F) {
	rows := dataCommands()
	for i, row := range rows {
		// A row's form has the words of its options, which a fuzzer would not guess.
		options := regexp.MustCompile(`[A-Z]{2,}`).FindAllString(row.Form, -1)
		for _, start := range []string{"k 1", "h f 1", "s a", "z 0 -1", "l 0 1", "x group me 0 1-1", "g a 10 km", "2 z s"} {
			f.Add(uint16(i), start+" "+strings.Join(options, " 1 "))
		}
	}
	f.Fuzz(func(t *testing.T, index uint16, arguments string) {
		line := rows[int(index)%len(rows)].Name
		for word := range strings.FieldsSeq(arguments) {
			line += ` "`
			for _, b := range []byte(word) {
				line += `\x` + strconv.FormatUint(0x100+uint64(b), 16)[1:]
			}
			line += `"`
		}
		if len(line) > 4<<10 {
			return
		}
		c, _ := connect(t)
		do(t, c, oneOfEachKind...)
		replies := do(t, c, "MULTI", line, "EXEC", "PING")
		if !strings.HasSuffix(replies, "\r\n+PONG\r\n") {
			t.Fatalf("%s %s: %.300q", rows[int(index)%len(rows)].Name, arguments, replies)
		}
		for _, key := range []string{"k", "h", "s", "z", "l", "p", "g", "x"} {
			if reply := do(t, c, "DUMP "+key); strings.HasPrefix(reply, "-") {
				t.Fatalf("after %s %s, DUMP %s: %.300q", rows[int(index)%len(rows)].Name, arguments, key, reply)
			}
		}
	})
}

// The decider finds the keys of what another node has sent it, and that node's table may differ from its own.
func FuzzJobs(f *testing.F) {
	table := engine.NewTable(slices.Concat(redis.Groups(), redis.PlainGroups(), redis.JylisGroups())...)
	for _, row := range dataCommands() {
		f.Add(append(codec.AppendBytes([]byte{0, 0, 0}, []byte(row.Name)), "\x04\x011\x01k\x012\x01v"...))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		job, err := table.NewJudge(t.Context(), nil).Parse(body)
		if err != nil {
			return
		}
		for _, key := range job.Intent().Keys {
			if key.Space.Type() != crdt.Library && !bytes.Contains(body, key.Name) {
				t.Fatalf("%q does not name the key %q", body, key.Name)
			}
		}
	})
}
