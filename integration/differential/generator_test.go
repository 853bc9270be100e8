package differential

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// generator makes commands from a seed alone. It never sees a reply.
type generator struct {
	*rand.Rand
	lives int64 // handed out so far
	clock int   // of the ids in streams
}

// step is a command, and which of the two clients sends it.
type step struct {
	client int
	command
}

func newGenerator(seed, stream uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, stream))}
}

// episode returns the next few steps.
func (g *generator) episode() []step {
	n := g.IntN(2000)
	switch {
	case n == 0:
		return []step{{0, g.command(flushes)}}
	case n < 16:
		return []step{{0, g.expand(g.pick(bulkForms...), 1500)}}
	case n < 40:
		return []step{{g.IntN(2), g.command(strays)}, {0, g.command(forms)}}
	case n < 160:
		return g.transaction()
	}
	return []step{{0, g.command(forms)}}
}

// transaction often watches a key that the other client then uses.
func (g *generator) transaction() (steps []step) {
	rival := g.command(forms)
	if g.oneIn(2) && len(rival) > 1 {
		steps = append(steps, step{0, command{"WATCH", rival[min(1+g.IntN(2)*g.IntN(2), len(rival)-1)]}})
	}
	meddles := len(steps)
	steps = append(steps, step{0, command{"MULTI"}})
	for range g.IntN(6) {
		if g.oneIn(12) {
			steps = append(steps, step{0, g.command(strays)})
		}
		steps = append(steps, step{0, g.command(forms)})
	}
	steps = slices.Insert(steps, meddles+g.IntN(2), step{1, rival})
	return append(steps, step{0, command{g.pick("EXEC", "EXEC", "EXEC", "EXEC", "EXEC", "DISCARD")}}, step{1, command{"DISCARD"}})
}

// command fills in one of the forms, and sometimes spoils it.
func (g *generator) command(from []string) command {
	c := g.expand(g.pick(from...), 4)
	for g.oneIn(10) {
		at, word := 1+g.IntN(len(c)), g.word(g.pick(pools...))
		how := g.IntN(4)
		switch {
		case how == 0 || at == len(c):
			c = slices.Insert(c, at, word)
		case how == 1:
			c = slices.Delete(c, at, at+1)
		case how == 2:
			c = c[:at]
		default:
			c[at] = word
		}
	}
	if c.is("XGROUP") { // Redis counts the words only after it has looked at the key
		c = c[:min(len(c), 7)]
	}
	g.defuse(c)
	return c
}

var formPart = regexp.MustCompile(`\(.*?\)|\[.*?\]|\{.*?\}|\S+`)

func (g *generator) expand(form string, repeats int) (c command) {
	for _, part := range formPart.FindAllString(form, -1) {
		times := 1
		switch part[0] {
		case '(':
			times = 1 + g.IntN(repeats)
		case '[':
			times = g.IntN(2)
		case '{':
			times = g.IntN(3) + g.IntN(2)*g.IntN(2)
		}
		choices := strings.Split(strings.Trim(part, "()[]{}"), "|")
		for range times {
			for pool := range strings.FieldsSeq(g.pick(choices...)) {
				word := g.word(pool)
				for repeats > 4 && pool == "index" && slices.Contains(edgeIntegers[2:], word) { // one would spoil hundreds
					word = g.word(pool)
				}
				c = append(c, word)
			}
		}
	}
	return c
}

func plainNumber(word string) bool {
	n, _ := strconv.ParseInt(word, 10, 64)
	return word == strconv.FormatInt(n, 10)
}

// defuse replaces the numbers that would make a reply depend on timing, or make it huge.
func (g *generator) defuse(c command) {
	if c.is("XSETID") && len(c) > 2 { // a lower id would have later entries repeat those that are pending
		c[2] = strconv.Itoa(g.clock) + "-9999"
	}
	if c.is("PFADD", "PFMERGE") && len(c) > 1 && !slices.Contains(sketches, c[1]) { // see sketchBytes
		c[1] = sketches[0]
	}
	if c.is(onlyInValkey...) && len(c) > 1 && strings.EqualFold(c[1], "FIELDS") { // Valkey takes such a key for that word too
		c[1] = keys["hash"][0]
	}
	if c.is("HGETDEL") && len(c) > 2 { // see fieldsWord
		c[2] = "FIELDS"
	}
	if c.is("XADD", "XSETID") { // an id from the future would end the stream's use
		for i := 2; i < len(c); i++ {
			if n, err := strconv.ParseUint(strings.TrimLeft(c[i], " +"), 10, 64); err == nil && n > uint64(g.clock)+1000 {
				c[i] = "1"
			}
		}
	}
	for i := 2; i < len(c); i++ {
		if !plainNumber(c[i]) {
			continue
		}
		n, _ := strconv.ParseInt(c[i], 10, 64)
		follows := func(option string) bool {
			return c.is("SET", "GETEX", "HSETEX", "HGETEX") && strings.EqualFold(c[i-1], option)
		}
		ofField := c.name()[0] == 'H'
		switch {
		case c.is("HGETEX", "HSETEX") && n > 1<<46/1000 && (follows("EXAT") || follows("PXAT") && n >= 1<<46):
			c[i] = "1" // see farField
		case c.is("XAUTOCLAIM") && strings.EqualFold(c[i-1], "COUNT") && n > 1000 && n <= math.MaxInt64/16:
			c[i] = "1000" // Redis takes room for so many at once, and fails if the machine has none
		case c.is("LSET") && i == 2 && (n > math.MaxInt32 || n < math.MinInt32):
			c[i] = "1000000" // see hugeIndex
		case c.is("BITFIELD") && n < math.MinInt64/2:
			c[i] = "-4611686018427387904" // see leastSaturated
		case n > 0 && n < math.MaxInt64/1000 && (follows("EX") || i == 2 && c.is("EXPIRE", "SETEX", "HEXPIRE")):
			c[i] = g.life(1, ofField)
		case n > 0 && n < math.MaxInt64-1 && (follows("PX") || i == 2 && c.is("PEXPIRE", "PSETEX", "HPEXPIRE")):
			c[i] = g.life(1000, ofField)
		case n > 0 && (i == 4 && c.is("XCLAIM", "XAUTOCLAIM") || strings.EqualFold(c[i-1], "IDLE")):
			c[i] = longIdle
		case i == 2 && c.is("SRANDMEMBER", "HRANDFIELD", "ZRANDMEMBER") && n != math.MinInt64:
			c[i] = strconv.FormatInt(max(n, -1000), 10) // see manyDraws
		case c.is("SETBIT", "BITFIELD") && n > 100_000 && n < 1<<32 && (i == 2 || i > 3 && !plainNumber(c[i-1])):
			c[i] = "100000" // see longString
		case i == 2 && c.is("SETRANGE") && n > 10_000 && n < 1<<30:
			c[i] = "10000" // see longString
		case i == 2 && c.is("EXPIREAT", "HEXPIREAT") || follows("EXAT"):
			if n > 1e9 && n < fixedDeadline {
				c[i] = strconv.Itoa(fixedDeadline)
			}
		}
	}
}

// life returns a time to live that is hours away from every other, in no order,
// so that GT and LT do not depend on when each server ran the command.
func (g *generator) life(perSecond int64, ofField bool) string {
	g.lives++
	apart := int64(10_000)
	if ofField { // whose deadline cannot be as late
		apart = 4000
	}
	return strconv.FormatInt((100+g.lives*7_654_321%(1<<24))*apart*perSecond, 10)
}
