package lualib

import (
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/sluicedb/sluice/internal/lua"
)

func bitLibrary() *lua.Table {
	return library(map[string]lua.Native{
		"tobit":   onWord(func(a uint32) uint32 { return a }),
		"bnot":    onWord(func(a uint32) uint32 { return ^a }),
		"bswap":   onWord(bits.ReverseBytes32),
		"band":    folding(func(a, b uint32) uint32 { return a & b }),
		"bor":     folding(func(a, b uint32) uint32 { return a | b }),
		"bxor":    folding(func(a, b uint32) uint32 { return a ^ b }),
		"lshift":  shifting(func(a uint32, n int) uint32 { return a << n }),
		"rshift":  shifting(func(a uint32, n int) uint32 { return a >> n }),
		"arshift": shifting(func(a uint32, n int) uint32 { return uint32(int32(a) >> n) }),
		"rol":     shifting(bits.RotateLeft32),
		"ror":     shifting(func(a uint32, n int) uint32 { return bits.RotateLeft32(a, -n) }),
		"tohex":   tohex,
	})
}

// word returns the low 32 bits of an argument. Adding 2^52 + 2^51 rounds it, and moves them to the bottom.
func word(args lua.Args, n int) uint32 {
	return uint32(math.Float64bits(args.Number(n) + (1<<52 + 1<<51)))
}

func pushWord(m *lua.Machine, w uint32) { m.Push(lua.Int(int(int32(w)))) }

func onWord(f func(uint32) uint32) lua.Native {
	return func(m *lua.Machine, args lua.Args) { pushWord(m, f(word(args, 1))) }
}

func folding(f func(a, b uint32) uint32) lua.Native {
	return func(m *lua.Machine, args lua.Args) {
		w := word(args, 1)
		for i := 2; i <= args.Len(); i++ {
			w = f(w, word(args, i))
		}
		pushWord(m, w)
	}
}

func shifting(f func(a uint32, n int) uint32) lua.Native {
	return func(m *lua.Machine, args lua.Args) { pushWord(m, f(word(args, 1), int(word(args, 2)%32))) }
}

func tohex(m *lua.Machine, args lua.Args) {
	text, digits := fmt.Sprintf("%08x", word(args, 1)), 8
	if args.Len() > 1 {
		digits = int(int32(word(args, 2)))
	}
	if digits < 0 {
		text, digits = strings.ToUpper(text), -digits
	}
	m.Push(m.Own(text[8-min(digits, 8):]))
}
