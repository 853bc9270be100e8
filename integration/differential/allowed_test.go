package differential

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

const unsupportedOption = "-ERR Unsupported option "

// allowed is every difference that the random commands steer round or overlook.
// The code that does so refers to its name here.
var allowed = map[string]struct {
	row           string // how its row in docs/reference/redis.md starts
	script        string // commands, between semicolons
	sluice, redis string // how the last reply starts; Redis is not asked if that would be costly
}{
	"longString":       {"a string", "SETRANGE k 67108864 a", "-ERR string exceeds", ":67108865"},
	"flushInMulti":     {"inside `MULTI`", "MULTI; FLUSHDB", "-ERR Command not allowed inside a transaction", "+QUEUED"},
	"manyDraws":        {"a pattern", "SADD k a; SRANDMEMBER k -16777217", "-ERR at most 16777216", ""},
	"longPattern":      {"a pattern", "KEYS " + strings.Repeat("a", 4097), "-ERR", "*0"},
	"negativeZero":     {"a score of `-0`", "ZADD k 1 " + strings.Repeat("a", 65) + "; ZADD k -0 b; ZSCORE k b", `"0"`, `"-0"`},
	"bornExpired":      {"`SET` with a deadline", "WATCH k; SET k a PXAT 1; MULTI; EXEC", "*0", "*-1"},
	"controlInError":   {"a control character", "EXPIRE k 1 a\x1bb", "-ERR Unsupported option a b", "-ERR Unsupported option a\x1bb"},
	"longInError":      {"an unknown option", "EXPIRE k 1 " + strings.Repeat("a", 128) + "b", unsupportedOption + strings.Repeat("a", 128), unsupportedOption + strings.Repeat("a", 128) + "b"},
	"luaSyntax":        {"the words of a syntax error", "EVAL + 0", "-ERR Error compiling script (new function): user_script:1: syntax error", "-ERR Error compiling script (new function): user_script:1: unexpected"},
	"subcommandCase":   {"a subcommand that an error quotes", "XGROUP create k g 0 x", "-ERR unknown subcommand or wrong number of arguments for 'CREATE'", "-ERR unknown subcommand or wrong number of arguments for 'create'"},
	"streamShape":      {"the blocks of a stream", strings.Repeat("XADD k * f "+strings.Repeat("v", 3000)+"; ", 2) + "XTRIM k MAXLEN ~ 1", ":0", ":1"},
	"watchedGroup":     {"`WATCH`", "XGROUP CREATE k g 0 MKSTREAM; WATCH k; XGROUP CREATECONSUMER k g c; MULTI; EXEC", "*-1", "*0"},
	"watchedTrim":      {"`WATCH`", "RPUSH k a; WATCH k; LTRIM k 0 5; MULTI; EXEC", "*0", "*-1"},
	"subscribeInMulti": {"inside `MULTI`", "MULTI; SUBSCRIBE c", "-ERR Command not allowed inside a transaction", "+QUEUED"},
	"sketchBytes":      {"the bytes of a HyperLogLog", "PFADD k a; PFCOUNT k; GETRANGE k 15 15", `"\x80"`, `"\x00"`},
	"grownEncoding":    {"`OBJECT", "SET k a; APPEND k b; OBJECT ENCODING k", `"embstr"`, `"raw"`},
	"lastDigits":       {"the digits of a score", "ZADD k 1e23 a; ZSCORE k a", `"1e+23"`, `"99999999999999990000000"`},
	"sharedIntegers":   {"`OBJECT", "SET k 1; OBJECT REFCOUNT k", ":1", ":2147483647"},
	"leastSaturated":   {"`BITFIELD`", "BITFIELD k OVERFLOW SAT SET i8 0 -9223372036854775808; BITFIELD k GET i8 0", "*1[:-128]", "*1[:127]"},
	"bareMerge":        {"`COMMAND GETKEYS`", "COMMAND GETKEYS PFMERGE k", "*1", "-ERR Invalid arguments"},
	"farField":         {"`HGETEX`", "HSETEX k EXAT 99999999999 FIELDS 1 f v", "-ERR invalid expire time", ""},
	"fieldsWord":       {"`HGETEX`", "HGETDEL k x 1 f", "-ERR Mandatory argument FIELDS", ""},
	"hugeIndex":        {"`LSET`", "RPUSH k a; LSET k 4294967296 b", "-ERR index out of range", "+OK"},
	"refusedGrowth":    {"a `BITFIELD` that", "WATCH k; BITFIELD k OVERFLOW FAIL SET u1 0 2; MULTI; EXEC", "*-1", "*0"},
	"oddKeyCount":      {"`COMMAND GETKEYS`", "COMMAND GETKEYS LMPOP 1.0 k LEFT", "-ERR Invalid arguments", "*1"},
}

// overlook takes controlInError, longInError, lastDigits, sharedIntegers, luaSyntax, subcommandCase, streamShape and negativeZero out of a reply.
func overlook(c command, r reply) reply {
	switch {
	case r.failed():
		r.head = strings.ReplaceAll(r.head, "\t", " ")
		if option, quoted := strings.CutPrefix(r.head, unsupportedOption); quoted {
			r.head = unsupportedOption + option[:min(len(option), 128)]
		}
		if strings.HasPrefix(r.head, "-NOGROUP") {
			r.head = r.head[:min(len(r.head), 128)]
		}
		if before, _, found := strings.Cut(r.head, "(new function): user_script:1:"); found {
			r.head = before
		}

		if c.is("XGROUP", "XINFO", "GEOSEARCH", "GEOSEARCHSTORE") {
			r.head = strings.ToLower(r.head)
		}
	case c.is("OBJECT") && r.head == ":2147483647":
		r.head = ":1"
	case c.is("XINFO", "XPENDING"):
		return timeless(r)
	case r.head[0] == ',' && r.head != ",-0":
		r.head = "," + shortest(r.head[1:])
	case c.name()[0] != 'Z' && !strings.HasPrefix(c.name(), "BZ") && !strings.HasPrefix(c.name(), "GEO"):
	case r.text != shortest(r.text) && c.name()[0] != 'G':
		r.text = shortest(r.text)
		r.head = "$" + strconv.Itoa(len(r.text))
	case c.is("ZADD", "ZINCRBY"):
	case r.head == ",-0":
		r.head = ",0"
	case r.text == "-0":
		r.head, r.text = "$1", "0"
	default:
		for i, item := range r.items {
			r.items[i] = overlook(c, item)
		}
	}
	return r
}

// shortest spells a number that has 16 digits or more in one way, and leaves any other text alone.
func shortest(text string) string {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || len(text) < 16 {
		return text
	}
	return strconv.FormatFloat(number, 'g', -1, 64)
}

func TestAllowedDifferencesAreRealAndListed(t *testing.T) {
	t.Parallel()
	redis, sluice := startRedis(t), startSluice(t, false).ClientAddr()
	page, err := os.ReadFile("../../docs/reference/redis.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## Differences on one node")
	for name, d := range allowed {
		if !strings.Contains(table, "\n| "+d.row) {
			t.Errorf("%s: docs/reference/redis.md has no row that starts with %q", name, d.row)
		}
		for _, server := range []struct{ addr, want string }{{sluice, d.sluice}, {redis, d.redis}} {
			if server.want == "" {
				continue
			}
			conn := harness.Dial(t, server.addr, nil)
			last := ask(conn, "DEL", "k")
			for line := range strings.SplitSeq(d.script, ";") {
				last = ask(conn, strings.Fields(line)...)
			}
			if !strings.HasPrefix(last.String(), server.want) {
				t.Errorf("%s: got %.100v, want %s", name, last, server.want)
			}
		}
	}
}
