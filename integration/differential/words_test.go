package differential

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// fixedDeadline is the Unix second from which absolute deadlines are chosen, in the year 2286.
const fixedDeadline = 10_000_000_000

// Keys are few, so that commands meet. Each kind has its own, and sometimes gets another's.
var keys = map[string][]string{
	"string":  {"s1", "s2", "", "s\x00\xff\r\n"},
	"counter": {"n1", "n2", "n3"},
	"hash":    {"h1", "h2", "h \x00"},
	"set":     {"e1", "e2", "e3", "e*["},
	"zset":    {"z1", "z2", "z\xfe"},
	"list":    {"q1", "q2", "q\x00"},
	"stream":  {"x1", "x2"},
	"level":   {"l1", "l2"}, // sorted sets whose scores are mostly equal
	"places":  {"g1", "g2"}, // sorted sets whose scores are places
	"numbers": {"d1"},       // lists of digits, which SORT turns into the names of other keys
}

var sketches = []string{"p1", "p2", "p3"}

var allKeys = slices.Concat(keys["string"], keys["counter"], keys["hash"], keys["set"], keys["zset"], keys["level"], keys["list"], keys["stream"][:1])

var (
	edgeIntegers = []string{
		"0", "-1", "9223372036854775807", "9223372036854775806", "-9223372036854775808", "-9223372036854775807",
		"9223372036854775808", "-9223372036854775809", "4611686018427387904", "-4611686018427387904", "18446744073709551616",
		"2147483648", "-2147483649", "9007199254740993", "-0", "+1", "01", " 1", "1 ", "", "1.0", "1e2", "0x10", "x", "-", "1\x00",
	}
	edgeFloats = []string{
		"inf", "-inf", "+inf", "Infinity", "-INF", "infin", "nan", "-nan", "-0", "-0.0", "0x1p3", "0X1.8", "-0x.8p-1", "0x", "1e", "1e+", ".", ".5", "5.",
		"1e308", "-1e308", "1.7976931348623157e308", "1e309", "1e-320", "1e-400", "1e4932", "1e5000", "1e-5000", "1e17", "1e-17", "1E3", "1e21",
		"3.0000000000000001", "0.30000000000000004", "123456789012345678901234567890", "1_0", "1,5", "\t1", "1.5 ", "--1", "+-1",
	}
	members  = []string{"a", "b", "c", "d", "aa", "ab", "B", "1", "2", "-1", "", "\x00", "a\x00b", "\xff\r\n", "m1", "m20", strings.Repeat("long", 20)}
	patterns = []string{
		"*", "*", "**", "", "?", "??", "s*", "*1", "m1*", "m?0", "[a-c]*", "[^a]*", "[c-a]", "[sz][12]", "e\\*\\[", "e*[", "[", "[]", "[^", "[a-", "\\", "*\x00*", "a*b", "[\\]a]", "*?*",
	}
	options = strings.Fields("NX XX GT LT CH INCR GET EX PX EXAT PXAT KEEPTTL PERSIST REV BYSCORE BYLEX LIMIT WITHSCORES WITHVALUES MATCH COUNT TYPE DB REPLACE")
	pools   = strings.Fields("key value integer float member option option index score name")
)

func (g *generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) between(least, most int) string {
	return strconv.Itoa(least + g.IntN(most-least+1))
}

// mostly returns usual, or sometimes an integer that is extreme or malformed.
func (g *generator) mostly(usual string) string {
	if g.oneIn(10) {
		return g.pick(edgeIntegers...)
	}
	return usual
}

// word returns a word from the named pool.
func (g *generator) word(pool string) string {
	if own := keys[pool]; own != nil && !g.oneIn(12) {
		return g.pick(own...)
	} else if own != nil || pool == "key" {
		return g.pick(allKeys...)
	}
	switch pool {
	case "value":
		if g.oneIn(30) {
			return strings.Repeat(g.pick("v", "12", "\x00\xff"), g.IntN(3000))
		}
		return g.word(g.pick("member", "member", "integer", "float"))
	case "member":
		return g.pick(members...)
	case "numbered":
		return "m" + g.between(0, 1200)
	case "integer":
		return g.mostly(g.mostly(g.between(-100, 100)))
	case "index":
		return g.mostly(g.pick(g.between(-6, 6), g.between(0, 3), g.between(-3, 9), g.between(-700, 700)))
	case "count":
		return g.mostly(g.pick(g.between(0, 3), g.between(1, 3), g.between(1, 600)))
	case "float":
		if g.oneIn(6) {
			return g.pick(edgeFloats...)
		}
		return g.mostly(g.pick(g.between(-3, 3), g.between(-9, 9)+"."+g.between(0, 999), strconv.FormatFloat(g.NormFloat64()*math.Pow10(g.IntN(30)-12), 'g', -1, 64)))
	case "score":
		return g.pick("", "", "(") + g.pick(g.word("float"), g.between(-4, 4), "-inf", "+inf")
	case "name":
		return g.pick("-", "+", "["+g.word("member"), "("+g.word("member"), g.pick("[", "[", "(", "", "+", "-")+g.word("member"))
	case "life":
		return g.mostly("1") // defuse makes it long
	case "second":
		return g.mostly(g.pick("1", g.between(fixedDeadline, fixedDeadline+2), g.between(fixedDeadline, fixedDeadline+2)))
	case "millisecond":
		return g.mostly(g.pick("1", g.between(fixedDeadline, fixedDeadline+2)+g.pick("000", "499", "500"), g.between(fixedDeadline*1000, fixedDeadline*1000+2000)))
	case "cursor":
		return g.mostly("0")
	case "db":
		return g.mostly(g.pick("0", "0", "1", "15", "16"))
	case "pattern":
		return g.pick(patterns...)
	case "type":
		return g.pick("string", "hash", "set", "zset", "ZSet", "list", "stream", "none", "")
	case "side":
		return g.anyCase(g.pick("LEFT", "RIGHT"))
	case "extreme":
		return g.anyCase(g.pick("MIN", "MAX"))
	case "timeout":
		return g.pick("0", "1", "0.5", "1", "1", "-1", "x", "")
	case "script":
		return g.pick(scripts...)
	case "group":
		return g.pick("g", "g", "g", "g\x00", "")
	case "consumer":
		return g.pick("c", "c1", "c\x00", "")
	case "idle":
		return g.pick("0", "0", "0", "-1", longIdle, "x")
	case "newid":
		g.clock += g.IntN(2)
		return g.pick(g.id(0), g.id(0), strconv.Itoa(g.clock)+"-*", strconv.Itoa(g.clock)+"-*", strconv.Itoa(g.clock)+"-*", g.word("id"))
	case "id":
		return g.pick(g.id(8), g.id(8), g.id(30), g.id(30), g.pick("0", "0-0", "0-1", "1-", "-1", "x", "1-1-1", "18446744073709551616"))
	case "bound":
		return g.pick("-", "+", "-", "+", g.word("id"), "("+g.word("id"))
	case "start":
		return g.pick("$", ">", "0", "0", g.word("id"))
	case "sketch":
		return g.pick(sketches...)
	case "aggregate":
		return g.anyCase(g.pick("SUM", "MIN", "MAX", "MIN", "MAX", "AVG"))
	case "sentence":
		return strings.Join(g.expand("(digit)", 200), "")
	case "digit":
		return g.between(0, 4)
	case "lookup":
		return g.pick("#", "n*", "n*", "s*", "h*->a", "h*->1", "h*->", "*", "q*", "nosort")
	case "longitude":
		return g.angle(180)
	case "latitude":
		return g.angle(85.05112878)
	case "length":
		return g.mostly(g.pick(g.between(0, 300), g.between(0, 30000), g.between(0, 3000)+".5"))
	case "unit":
		return g.anyCase(g.pick("KM", "KM", "KM", "MI", "MI", "M", "FT"))
	case "offset":
		return g.mostly(g.pick(g.between(0, 40), g.between(0, 40), "#"+g.between(0, 5), g.between(0, 80_000)))
	case "bit":
		return g.mostly(g.between(0, 1))
	case "operation":
		return g.anyCase(g.pick("AND", "OR", "XOR", "NOT"))
	case "width":
		return g.pick("i", "u", "i", "u", "i", "u", "I", "") + g.pick(g.between(1, 9), g.between(1, 9), g.between(0, 65), "63", "64")
	case "overflow":
		return g.anyCase(g.pick("WRAP", "SAT", "FAIL"))
	case "condition":
		return g.anyCase(g.pick("NX", "XX", "GT", "LT"))
	case "option":
		return g.pick(options...)
	}
	return g.anyCase(pool)
}

// angle returns a longitude or a latitude: anywhere, among its neighbours, near the edge of the map or beyond that.
func (g *generator) angle(limit float64) string {
	if g.oneIn(40) {
		return g.word("float")
	}
	angles := []float64{limit * (2*g.Float64() - 1), 40 + g.Float64(), 40 + g.Float64(), limit - g.ExpFloat64(), g.ExpFloat64() - limit}
	return strconv.FormatFloat(angles[g.IntN(len(angles))], 'f', 6, 64)
}

// longIdle is more milliseconds than a run takes.
const longIdle = "100000000"

// id returns that of a stream's entry, from so far back.
func (g *generator) id(back int) string {
	return g.between(max(g.clock-back, 0), g.clock) + g.pick("", "-0", "-0", "-1", "-2")
}

func (g *generator) anyCase(word string) string {
	if !g.oneIn(4) {
		return word
	}
	cut := g.IntN(len(word))
	return word[:cut] + strings.ToLower(word[cut:])
}
