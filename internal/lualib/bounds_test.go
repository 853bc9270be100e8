package lualib_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/internal/lua"
	"github.com/sluicedb/sluice/internal/lualib"
)

// These tests are of the bounds. What scripts compute is compared with Redis, in integration/differential.

// host counts steps, so no test depends on a clock.
type host struct{ steps, bytes int }

type limit string

const (
	outOfSteps  limit = "out of steps"
	outOfMemory limit = "out of memory"
)

func (h *host) Check(steps int) {
	h.steps -= steps
	if h.steps < 0 {
		panic(outOfSteps)
	}
}

func (h *host) Hold(bytes int) {
	if bytes > h.bytes {
		panic(outOfMemory)
	}
}

// run returns a script's result, its error, or the limit that it has met.
func run(script string, h host) (outcome string) {
	proto, err := lua.Compile("test", script)
	if err != nil {
		return err.Error()
	}
	m := lua.New()
	lualib.Open(m)
	m.Reset(&h)
	defer m.Reset(nil)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case limit:
			outcome = string(cause)
		default:
			panic(cause)
		}
	}()
	if raised := m.Protect(func() { outcome = m.Call1(m.Load(proto)).String() }); raised != nil {
		return raised.Value.String()
	}
	return outcome
}

const (
	forever = "while true do "
	// bomb is a table of 60 levels, each of which holds the one below twice.
	bomb = "local t = {} for i = 1, 60 do t = {t, t} end "
)

func TestEveryRunawayEnds(t *testing.T) {
	const memory, stack = 8 << 20, 64 << 20
	defer debug.SetMaxStack(debug.SetMaxStack(stack)) // a deeper one ends the test
	for want, scripts := range map[string][]string{
		string(outOfSteps): {
			forever + "end", "repeat until false", "for i = 1, math.huge do end", "for _ in function() return 1 end do end",
			"local function f() return f() end f()",
			forever + "pcall(function() " + forever + "end end) end",
			"xpcall(error, function() " + forever + "end end)",
			"coroutine.wrap(function() " + forever + "end end)()",
			"string.find(string.rep('a', 50), string.rep('a*', 50) .. 'b')",
			"string.find(string.rep('(', 1e6), '%b()')",
			"local t = {3, 2, 1} table.sort(t, function() " + forever + "end end)",
			"local s = string.rep('x', 1e6) " + forever + "local _ = s:upper() end",
			forever + "collectgarbage() end",
		},
		string(outOfMemory): {
			"return string.rep('x', 2^30)", "local s = 'x' " + forever + "s = s .. s end",
			"local t = {} " + forever + "t[#t + 1] = {} end", "local t = {} for i = 1, math.huge do t[-i] = i end",
			"local f " + forever + "local g = f f = function() return g end end",
			"local s = string.rep('x', 1e6) return (s:gsub('x', s))",
			"local t, s = {}, string.rep('x', 1e6) for i = 1, 1e4 do t[i] = s end return table.concat(t)",
			"return struct.pack(string.rep('c1000000', 1e3), unpack((function() local t, s = {}, string.rep('x', 1e6) for i = 1, 1e3 do t[i] = s end return t end)()))",
			"local t = {} " + forever + "local c = coroutine.create(function() coroutine.yield() end) coroutine.resume(c) t[#t + 1] = c end",
			forever + "loadstring('return 1') end",
			"local t = setmetatable({}, {__index = function(t, k) return t[k] end}) return t.x",
			"return cjson.decode('[' .. string.rep('[],', 2e6) .. '1]')",
			"local s = string.rep('x', 1e5) local t = {s} for i = 1, 60 do t = {t, t} end return cjson.encode(t)",
			"local s = string.rep('x', 1e5) local t = {s} for i = 1, 15 do t = {t, t} end return cmsgpack.pack(t)",
		},
		"out of ": {bomb + "return cjson.encode(t)"},
		"stack overflow": {
			"local function f() return 1 + f() end f()",
			"local function f() return string.gsub('x', 'x', f) end f()",
		},
		"loop in gettable":  {"local t = {} setmetatable(t, {__index = t}) return t.x"},
		"too many":          {"return unpack({}, 1, 1e9)", "return cjson.decode(string.rep('[', 1e6))", "return " + strings.Repeat("-(", 50_000) + "x" + strings.Repeat(")", 50_000)},
		"excessive nesting": {"local t = {} t[1] = t return cjson.encode(t)"},
	} {
		allowed := int64(16 * memory)
		if want == "stack overflow" { // a stack grows by doubling, and Go may still hold all the smaller ones
			allowed += 2 * stack
		}
		for _, script := range scripts {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			got := run(script, host{steps: 2_000_000, bytes: memory})
			runtime.ReadMemStats(&after)
			if !strings.Contains(got, want) {
				t.Errorf("%.100s: got %.100q, want %q", script, got, want)
			}
			if grown := int64(after.Sys) - int64(before.Sys); grown > allowed {
				t.Errorf("%.100s: the process has grown by %d MiB", script, grown>>20)
			}
		}
	}
}

func TestOnlyWhatAScriptHoldsCountsAgainstIt(t *testing.T) {
	for script, want := range map[string]string{
		"local n = 0 for i = 1, 200 do n = n + #string.rep('x', 1e6) end return n":       "200000000",
		"local s, t = string.rep('x', 1e6), {} for i = 1, 1e4 do t[i] = s end return #t": "10000",
		"local t = {} t[5e7] = 1 return t[5e7]":                                          "1",
	} {
		if got := run(script, host{steps: 20_000_000, bytes: 8 << 20}); got != want {
			t.Errorf("%s: got %q", script, got)
		}
	}
}

// FuzzScripts looks for a script that panics or does not end.
func FuzzScripts(f *testing.F) {
	for _, seed := range []string{
		"local t = {1, 2, x = 3} for k, v in pairs(t) do t[k] = nil end return #t",
		"return string.format('%5.2f %q %s', 1, 'a', {}), select(-1, 1, 2), tostring(nil):rep(2):byte(1, -1)",
		"local c = coroutine.wrap(function(...) return pcall(coroutine.yield, ...) end) return c(1), c(2)",
		"local t = {3, 1, 2} table.sort(t) table.insert(t, 2, 0) return table.remove(t, 1), bit.tohex(bit.rol(1, 33), -4)",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(_ *testing.T, script string) { run(script, host{steps: 50_000, bytes: 4 << 20}) })
}

// FuzzDecoders gives any two texts to each function that parses one.
func FuzzDecoders(f *testing.F) {
	f.Add(`{"a":[1e3,"\ud83d\ude00",null]}`, "(%a+)()%f[%d]%b{}[^a-z]-$")
	f.Add("\x92\xa1a\x81\x01\xcb12345678", ">!4i2Bc0sxd")
	f.Fuzz(func(_ *testing.T, text, form string) {
		quoted := func(s string) (literal string) {
			for _, b := range []byte(s) {
				literal += fmt.Sprintf(`\%03d`, b)
			}
			return "'" + literal + "'"
		}
		run("local text, form = "+quoted(text)+", "+quoted(form)+`
			pcall(function() cjson.encode(cjson.decode(text)) end)
			pcall(function() cmsgpack.pack(cmsgpack.unpack(text)) end)
			pcall(function() struct.pack(form, struct.unpack(form, text)) end)
			pcall(string.gsub, text, form, text) pcall(string.format, form, text, 1.5) pcall(tonumber, text, #form)`, host{steps: 50_000, bytes: 4 << 20})
	})
}

func TestADeadCoroutineKeepsNothing(t *testing.T) {
	m := lua.New()
	lualib.Open(m)
	m.Reset(&host{steps: 2_000_000, bytes: 8 << 20})
	proto, err := lua.Compile("test", "local t = {} for i = 1, 100 do t[i] = coroutine.create(function(e) error(e) end) coroutine.resume(t[i], {string.rep('x', 1e6)}) end return t")
	if err != nil {
		t.Fatal(err)
	}
	threads := m.Call1(m.Load(proto))
	var now runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&now)
	if threads.Table().Len() != 100 || now.HeapAlloc > 50<<20 {
		t.Errorf("%d threads hold %d MiB", threads.Table().Len(), now.HeapAlloc>>20)
	}
}
