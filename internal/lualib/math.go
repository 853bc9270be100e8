package lualib

import (
	"math"
	"math/rand/v2"

	"github.com/sluicedb/sluice/internal/lua"
)

func mathLibrary(r *random) *lua.Table {
	functions := map[string]lua.Native{
		"max": extreme(func(a, b float64) bool { return a > b }), "min": extreme(func(a, b float64) bool { return a < b }),
		"modf": modf, "frexp": frexp, "random": r.draw, "randomseed": r.seed,
	}
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": math.Log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) }, "rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		functions[name] = func(m *lua.Machine, args lua.Args) { m.Push(lua.Number(f(args.Number(1)))) }
	}
	for name, f := range map[string]func(float64, float64) float64{
		"pow": math.Pow, "atan2": math.Atan2, "fmod": math.Mod, "mod": math.Mod,
		"ldexp": func(x, exponent float64) float64 { return math.Ldexp(x, int(int32(lua.Truncate(exponent)))) },
	} {
		functions[name] = func(m *lua.Machine, args lua.Args) { m.Push(lua.Number(f(args.Number(1), args.Number(2)))) }
	}
	t := library(functions)
	t.SetField("pi", lua.Number(math.Pi))
	t.SetField("huge", lua.Number(math.Inf(1)))
	return t
}

func extreme(beats func(a, b float64) bool) lua.Native {
	return func(m *lua.Machine, args lua.Args) {
		best := args.Number(1)
		for i := 2; i <= args.Len(); i++ {
			if n := args.Number(i); beats(n, best) {
				best = n
			}
		}
		m.Push(lua.Number(best))
	}
}

func modf(m *lua.Machine, args lua.Args) {
	whole, fraction := math.Modf(args.Number(1))
	if math.IsInf(whole, 0) {
		fraction = 0
	}
	pushAll(m, lua.Number(whole), lua.Number(fraction))
}

func frexp(m *lua.Machine, args lua.Args) {
	fraction, exponent := math.Frexp(args.Number(1))
	pushAll(m, lua.Number(fraction), lua.Int(exponent))
}

// random is POSIX's lrand48, as in Redis, so that a seed gives the same numbers.
type random struct {
	state  uint64
	seeded bool
}

func (r *random) seed(_ *lua.Machine, args lua.Args) {
	*r = random{uint64(uint32(args.Int(1)))<<16 | 0x330e, true}
}

func (r *random) draw(m *lua.Machine, args lua.Args) {
	if !r.seeded {
		*r = random{rand.Uint64(), true}
	}
	r.state = (r.state*0x5deece66d + 0xb) & (1<<48 - 1)
	fraction := float64(r.state>>17%math.MaxInt32) / math.MaxInt32
	low, high := 1, 0
	switch args.Len() {
	case 0:
		m.Push(lua.Number(fraction))
		return
	case 1:
		high = args.Int(1)
	case 2:
		low, high = args.Int(1), args.Int(2)
	default:
		m.Failf("wrong number of arguments")
	}
	args.Check(low <= high, args.Len(), "interval is empty")
	m.Push(lua.Number(math.Floor(fraction*float64(high-low+1)) + float64(low)))
}
