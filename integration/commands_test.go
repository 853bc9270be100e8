package integration

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// exchange is an inline command and its reply, with a space for each CRLF. A
// reply that ends in … need only start that way.
type exchange struct{ send, want string }

// converse plays a script against a new node in each protocol. A want of the
// form "two ‖ three" differs between them.
func converse(t *testing.T, script []exchange) {
	t.Helper()
	t.Parallel()
	for _, protocol := range []string{"2", "3"} {
		conn := harness.Start(t, "--allow-flush", "--allow-forget").Dial()
		conn.Do("HELLO", protocol)
		for _, step := range script {
			want, three, _ := strings.Cut(step.want, " ‖ ")
			if protocol == "3" {
				want = cmp.Or(three, want)
			}
			conn.Send(step.send + "\r\n")
			got := strings.ReplaceAll(strings.TrimSuffix(conn.Reply(), "\r\n"), "\r\n", " ")
			if prefix, partial := strings.CutSuffix(want, "…"); got != want && (!partial || !strings.HasPrefix(got, prefix)) {
				t.Errorf("RESP%s %.80s:\n got %.300q\nwant %q", protocol, step.send, got, want)
			}
		}
	}
}

func TestCounterCommands(t *testing.T) {
	converse(t, []exchange{
		{"GCOUNT GET k", ":0"},
		{"gcount Inc k 5", "+OK"},
		{"GCOUNT INC k 9223372036854775802", "+OK"},
		{"GCOUNT GET k", ":9223372036854775807"},
		{"GCOUNT INC k 18446744073709551615", "+OK"},
		{"GCOUNT GET k", "$20 18446744073709551615 ‖ (18446744073709551615"},
		{"GCOUNT INC k -1", "-BADCOMMAND n must be a whole number from 0 to 18446744073709551615; expected GCOUNT INC key n"},
		{"GCOUNT INC k 18446744073709551616", "-BADCOMMAND …"},
		{"GCOUNT INC k 1.5", "-BADCOMMAND …"},
		{"GCOUNT INC k", "-BADCOMMAND wrong number of arguments; expected GCOUNT INC key n"},
		{"GCOUNT GET k surplus", "-BADCOMMAND wrong number of arguments; expected GCOUNT GET key"},
		{`GCOUNT "DEC\r\n" k 1`, "-BADCOMMAND unknown operation 'DEC  '; expected GCOUNT INC key n | GCOUNT GET key | …"},
		{"GCOUNT", "-BADCOMMAND wrong number of arguments; expected GCOUNT INC key n | …"},
		{"PNCOUNT GET k", ":0"},
		{"PNCOUNT INC k -3", "+OK"},
		{"PNCOUNT DEC k 4", "+OK"},
		{"PNCOUNT GET k", ":-7"},
		{"PNCOUNT DEC k 9223372036854775807", "-ERR increment or decrement would overflow"},
		{"PNCOUNT DEC k -9223372036854775808", "+OK"},
		{"PNCOUNT GET k", ":9223372036854775801"},
		{"PNCOUNT INC k ''", "-BADCOMMAND …"},
		{"GCOUNT DEL k", "+OK"},
		{"GCOUNT GET k", ":0"},
		{"PNCOUNT SCAN 0", "*2 $1 0 *1 $1 k"},
		{"PNCOUNT DEL k", "+OK"},
		{"PNCOUNT SCAN 0", "*2 $1 0 *0"},
	})
}

func TestRegisterCommands(t *testing.T) {
	converse(t, []exchange{
		{"TREG GET k", "*2 $0  :0"},
		{"TREG SET k b 5", "+OK"},
		{"TREG SET k z 4", "+OK"},
		{"TREG SET k a 5", "+OK"},
		{"TREG GET k", "*2 $1 b :5"},
		{"TREG SET k c 9223372036854775808", "+OK"},
		{"TREG GET k", "*2 $1 c $19 9223372036854775808 ‖ *2 $1 c (9223372036854775808"},
		{"TREG SET k c now", "-BADCOMMAND ts must be …"},
		{"TREG DEL k", "+OK"},
		{"TREG GET k", "*2 $0  :0"},
		{"MVREG GET ''", "*0"},
		{"MVREG SET '' old", "+OK"},
		{`MVREG SET '' "\x00\xff"`, "+OK"},
		{"MVREG GET ''", "*1 $2 \x00\xff"},
		{"MVREG DEL ''", "+OK"},
		{"MVREG GET ''", "*0"},
	})
}

func TestTLogCommands(t *testing.T) {
	converse(t, []exchange{
		{"TLOG CLR k", "+OK"},
		{"TLOG CUTOFF k", ":0"},
		{"TLOG INS k a 1", "+OK"},
		{"TLOG INS k b 3", "+OK"},
		{"TLOG INS k c 3", "+OK"},
		{"TLOG INS k c 3", "+OK"},
		{"TLOG INS k d 2", "+OK"},
		{"TLOG GET k", "*4 *2 $1 c :3 *2 $1 b :3 *2 $1 d :2 *2 $1 a :1"},
		{"TLOG GET k 1", "*1 *2 $1 c :3"},
		{"TLOG GET k 0", "*0"},
		{"TLOG GET k 18446744073709551615", "*4 …"},
		{"TLOG GET k -1", "-BADCOMMAND count must be …"},
		{"TLOG GET k 1 2", "-BADCOMMAND wrong number of arguments; expected TLOG GET key [count]"},
		{"TLOG TRIMAT k 2", "+OK"},
		{"TLOG INS k late 1", "+OK"},
		{"TLOG SIZE k", ":3"},
		{"TLOG TRIM k 1", "+OK"},
		{"TLOG SIZE k", ":2"},
		{"TLOG CLR k", "+OK"},
		{"TLOG CUTOFF k", ":4"},
		{"TLOG GET k", "*0"},
		{"TLOG DEL k", "+OK"},
		{"TLOG SCAN 0", "*2 $1 0 *0"},
	})
}

func TestUJSONCommands(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }
	converse(t, []exchange{
		{"UJSON GET k", "$0 "},
		{`UJSON SET k '{"a":{"b":1.50},"c":[2,[2]],"e":{}}'`, "+OK"},
		{"UJSON GET k", `$22 {"a":{"b":1.50},"c":2}`},
		{"UJSON INS k c 3", "+OK"},
		{"UJSON GET k c", "$5 [2,3]"},
		{"UJSON RM k c 2", "+OK"},
		{"UJSON SET k a b null", "+OK"},
		{"UJSON GET k", `$22 {"a":{"b":null},"c":3}`},
		{"UJSON CLR k a", "+OK"},
		{"UJSON GET k", `$7 {"c":3}`},
		{"UJSON SET k {", "-BADCOMMAND invalid JSON…"},
		{"UJSON INS k c [1]", "-BADCOMMAND the value must be …"},
		{`UJSON GET k "\xff"`, "-BADCOMMAND a path must be UTF-8 text; expected UJSON GET key [path ...]"},
		{"UJSON SET k", "-BADCOMMAND wrong number of arguments; expected UJSON SET key [path ...] json"},
		{"UJSON SET k " + nested(256), "+OK"},
		{"UJSON SET k " + nested(257), "-BADCOMMAND JSON may be nested at most 256 deep…"},
		{"UJSON DEL k", "+OK"},
		{"UJSON GET k", "$0 "},
	})
}

func TestConnectionCommands(t *testing.T) {
	converse(t, []exchange{
		{"HELLO", "*14 $6 server $5 redis $7 version $5 7.2.4 $5 proto :2 $2 id :1 $4 mode $10 standalone $4 role $6 master $7 modules *0 ‖ %7 …"},
		{"HELLO 4", "-NOPROTO unsupported protocol version"},
		{"HELLO 3 AUTH default", "-ERR Syntax error in HELLO option 'AUTH'"},
		{"AUTH default anything", "+OK"},
		{"PING", "+PONG"},
		{"ping 'a b'", "$3 a b"},
		{"ECHO ''", "$0 "},
		{"CLIENT ID", ":1"},
		{"CLIENT GETNAME", "$-1 ‖ _"},
		{"CLIENT SETNAME app", "+OK"},
		{"CLIENT GETNAME", "$3 app"},
		{"CLIENT SETINFO lib-name go", "+OK"},
		{"CLIENT SETINFO colour red", "-ERR Unrecognized option 'colour'"},
		{"CLIENT MAINT_NOTIFICATIONS on", "-ERR unknown subcommand 'MAINT_NOTIFICATIONS'. Try CLIENT HELP."},
		{"CLIENT HELP", "*19 +CLIENT <subcommand> …"},
		{"NOSUCH a b", "-ERR unknown command 'NOSUCH', with args beginning with: 'a' 'b' "},
		{"GCOUNT INC k 1", "+OK"},
		{"SELECT 15", "+OK"},
		{"GCOUNT GET k", ":0"},
		{"SELECT 16", "-ERR DB index is out of range"},
		{"HELLO 2 SETNAME other", "*14 …"},
		{"CLIENT GETNAME", "$5 other"},
		{"QUIT", "+OK"},
	})
}

func TestServerCommands(t *testing.T) {
	converse(t, []exchange{
		{"GCOUNT INC k 1", "+OK"},
		{"SELECT 2", "+OK"},
		{"TREG SET k v 1", "+OK"},
		{"FLUSHDB async", "+OK"},
		{"INFO keyspace", "$44 # Keyspace db0:keys=1,expires=0,avg_ttl=0  ‖ =48 txt:# Keyspace db0:keys=1,expires=0,avg_ttl=0 "},
		{"FLUSHALL NOW", "-ERR syntax error"},
		{"FLUSHALL SYNC", "+OK"},
		{"INFO KEYSPACE nosuch", "$12 # Keyspace  ‖ =16 txt:# Keyspace "},
		{"GCOUNT INC k 1", "+OK"},
		{"SYSTEM FORGETALL", "+OK"},
		{"GCOUNT GET k", ":0"},
		{"SYSTEM SYNC", "+OK"},
		{"SYSTEM SYNC soon", "-BADCOMMAND ms must be …"},
		{"SYSTEM GETLOG 1", "*1 *2 $…"},
		{"SYSTEM GETLOG 0", "*0"},
		{"SYSTEM FLUSH ID", "-BADCOMMAND id must be …"},
		{"SYSTEM FLUSH NOW", "-BADCOMMAND unknown option 'NOW'; expected SYSTEM FLUSH [TO fixture] [FORCE] [ID id]"},
		{"WAIT 0 0", ":0"},
		{"WAIT 1 1", ":0"},
		{"CONFIG GET SAVE appendonl? save", "*4 $10 appendonly $2 no $4 save $0  ‖ %2 $10 appendonly $2 no $4 save $0 "},
		{"CONFIG SET save ''", "-ERR Unknown option or number of arguments for CONFIG SET - 'save'. Only notify-keyspace-events …"},
		{"COMMAND COUNT", ":…"},
		{"COMMAND INFO nosuch", "*1 $-1 ‖ *1 _"},
		{"COMMAND INFO tlog|get", "*1 *10 $8 tlog|get :-3 *1 +readonly :2 :2 :1 … ‖ *1 *10 $8 tlog|get :-3 ~1 +readonly :2 :2 :1 …"},
		{"COMMAND DOCS nosuch echo", "*2 $4 echo *6 $7 summary … ‖ %1 $4 echo %3 $7 summary …"},
		{"COMMAND LIST FILTERBY PATTERN FLUSH*", "*2 $8 flushall $7 flushdb"},
		{"COMMAND GETKEYS UJSON SET doc a 1", "*1 $3 doc"},
		{"COMMAND GETKEYS PING", "-ERR The command has no key arguments"},
		{"TLOG SCAN x", "-BADCOMMAND cursor must be …"},
		{"TLOG SCAN 0 COUNT 0", "-BADCOMMAND n must be …"},
		{"TLOG SCAN 0 MATCH", "-BADCOMMAND wrong number …"},
	})
}

func TestScanListsEachMatchingKeyOnce(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	for i := range 300 {
		n.Must("MVREG", "SET", fmt.Sprintf("user:%d", i), "v")
		n.Must("GCOUNT", "INC", fmt.Sprintf("user:%d:other", i), 1)
	}
	seen, listed := map[string]bool{}, 0
	for cursor := ""; cursor != "0"; {
		page := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(n.Must("MVREG", "SCAN", cmp.Or(cursor, "0"), "COUNT", 7, "MATCH", "user:[12]?*")))
		cursor, listed = page[0], listed+len(page)-1
		for _, key := range page[1:] {
			seen[key] = true
		}
	}
	if len(seen) != 220 || listed != 220 {
		t.Errorf("listed %d keys, %d of them distinct; want 220", listed, len(seen))
	}
}
