package crdt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// The model knows no dots, cells or runs. A fact is something a command said; a
// command may also cancel facts that its replica knows. A replica's value follows
// from the facts that it knows and that no command it knows has cancelled.
type fact struct {
	id     int
	amount *big.Int
	value  string
	time   uint64
	cutoff bool
	path   []string
}

type command struct {
	last    Dot
	facts   []fact
	cancels []fact
}

// A step draws a command, and returns it for the real key and for the model.
type step func(rng *rand.Rand, known []fact) (run func(*Key, *Change), says, cancels []fact)

type typeModel struct {
	step step
	want func(known []fact) string
	got  func(*Key) string
}

func survivors(history []command, v Vector) (known []fact) {
	cancelled := map[int]bool{}
	for _, c := range history {
		if v.Has(c.last) {
			known = append(known, c.facts...)
			for _, f := range c.cancels {
				cancelled[f.id] = true
			}
		}
	}
	return where(known, func(f fact) bool { return !cancelled[f.id] })
}

func where(facts []fact, keep func(fact) bool) []fact {
	return slices.DeleteFunc(slices.Clone(facts), func(f fact) bool { return !keep(f) })
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// seeds is fewer under the race detector, which runs with -short and has no goroutines to watch here.
func seeds() uint64 {
	if testing.Short() {
		return 20
	}
	return 300
}

func TestTypesMatchTheirModels(t *testing.T) {
	models := map[Type]typeModel{
		GCount: gCountModel, PNCount: pnCountModel, TReg: tRegModel, MVReg: mvRegModel, TLog: tLogModel, UJSON: uJSONModel,
	}
	for _, typ := range Types()[1:] { // Redis has tests of its own
		t.Run(typ.String(), func(t *testing.T) {
			for seed := range seeds() {
				runModel(t, typ, models[typ], seed)
			}
		})
	}
}

func runModel(t *testing.T, typ Type, model typeModel, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, uint64(typ)))
	replicas := []*replica{newReplica(1, false), newReplica(2, true), newReplica(3, rng.IntN(2) == 0)}
	var history []command
	check := func(r *replica) {
		known := survivors(history, r.vector)
		if got, want := model.got(r.key), model.want(known); got != want {
			t.Fatalf("seed %d: got %s, want %s", seed, got, want)
		}
		if r.key.Exists() != (len(known) > 0) {
			t.Fatalf("seed %d: Exists is %v with %d facts", seed, r.key.Exists(), len(known))
		}
	}
	for i := range 80 {
		r, other := pick(rng, replicas...), pick(rng, replicas...)
		n := rng.IntN(20)
		switch {
		case n < 11:
			known := survivors(history, r.vector)
			run, says, cancels := model.step(rng, known)
			if rng.IntN(10) == 0 {
				run, says, cancels = func(k *Key, c *Change) { Delete(k, c, typ) }, nil, known
			}
			before := r.vector.Get(r.origin)
			r.write(t, run)
			for j := range says {
				says[j].id = i*100 + j
			}
			if last := (Dot{r.origin, r.vector.Get(r.origin)}); last.Seq > before {
				history = append(history, command{last, says, cancels})
			} else if len(says)+len(cancels) > 0 {
				t.Fatalf("seed %d: a command with an effect made no mutation", seed)
			}
		case n < 13: // a sweep, which the model does not know of: it must change no value
			stable := r.vector
			for _, member := range replicas {
				if rng.IntN(2) == 0 {
					member.join(r)
				}
				r.join(member)
				stable = stable.Meet(member.vector)
			}
			r.write(t, func(k *Key, c *Change) { Sweep(k, c, Settled{Stable: stable}) })
		case n < 17: // some frames, in any order
			for _, j := range rng.Perm(len(other.log)) {
				r.receive(t, other.log[j])
			}
		case n < 19:
			r.join(other)
		default: // a restart
			r.origin = Origin(rng.Uint64() | 4)
		}
		check(r)
	}
	for _, i := range []int{1, 2, 0} {
		replicas[0].join(replicas[i])
	}
	for _, r := range replicas {
		r.join(replicas[0])
		check(r)
		if got, want := fmt.Sprint(slices.Collect(r.key.Entries)), fmt.Sprint(slices.Collect(replicas[0].key.Entries)); got != want {
			t.Fatalf("seed %d: replicas at one vector hold %s and %s", seed, got, want)
		}
	}
}

func sum(facts []fact) *big.Int {
	total := new(big.Int)
	for _, f := range facts {
		total.Add(total, f.amount)
	}
	return total
}

var gCountModel = typeModel{
	step: func(rng *rand.Rand, _ []fact) (func(*Key, *Change), []fact, []fact) {
		n := pick[uint64](rng, 0, 1, 2, 3, 5, 7, 100, 1000, math.MaxUint64/3)
		return func(k *Key, c *Change) { GCountInc(k, c, n) }, []fact{{amount: new(big.Int).SetUint64(n)}}, nil
	},
	want: func(known []fact) string {
		if !sum(known).IsUint64() {
			return fmt.Sprint(uint64(math.MaxUint64))
		}
		return sum(known).String()
	},
	got: func(k *Key) string { return fmt.Sprint(GCountGet(k)) },
}

var pnCountModel = typeModel{
	step: func(rng *rand.Rand, known []fact) (func(*Key, *Change), []fact, []fact) {
		n := pick[int64](rng, 0, 1, -2, 3, 50, -700, math.MaxInt64, math.MinInt64)
		amount, apply := big.NewInt(n), PNCountInc
		if rng.IntN(2) == 0 {
			amount, apply = amount.Neg(amount), PNCountDec
		}
		after := new(big.Int).Add(sum(known), amount)
		overflows := !after.IsInt64() && after.Sign() == amount.Sign()
		run := func(k *Key, c *Change) {
			if err := apply(k, c, n); (err != nil) != overflows {
				panic(fmt.Sprintf("a step of %v to %v: error %v", amount, after, err))
			}
		}
		if overflows {
			return run, nil, nil
		}
		return run, []fact{{amount: amount}}, nil
	},
	want: func(known []fact) string {
		if total := sum(known); !total.IsInt64() {
			return fmt.Sprint(map[int]int64{1: math.MaxInt64, -1: math.MinInt64}[total.Sign()])
		}
		return sum(known).String()
	},
	got: func(k *Key) string { return fmt.Sprint(PNCountGet(k)) },
}

func drawPair(rng *rand.Rand) (fact, Stamped) {
	f := fact{value: pick(rng, "", "a", "b", "\x00\xff", strings.Repeat("z", 200)), time: rng.Uint64N(40)}
	return f, Stamped{[]byte(f.value), f.time}
}

func newestFirst(a, b fact) int {
	return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(b.value, a.value))
}

var tRegModel = typeModel{
	step: func(rng *rand.Rand, known []fact) (func(*Key, *Change), []fact, []fact) {
		f, s := drawPair(rng)
		run := func(k *Key, c *Change) { TRegSet(k, c, s) }
		if len(known) > 0 && newestFirst(slices.MinFunc(known, newestFirst), f) <= 0 {
			return run, nil, nil
		}
		return run, []fact{f}, known
	},
	want: func(known []fact) string {
		best := slices.MinFunc(append(known, fact{}), newestFirst)
		return fmt.Sprintf("%q %d", best.value, best.time)
	},
	got: func(k *Key) string { return fmt.Sprintf("%q %d", TRegGet(k).Value, TRegGet(k).Time) },
}

func distinctValues(facts []fact) []string {
	values := map[string]bool{}
	for _, f := range facts {
		values[f.value] = true
	}
	return slices.Sorted(maps.Keys(values))
}

var mvRegModel = typeModel{
	step: func(rng *rand.Rand, known []fact) (func(*Key, *Change), []fact, []fact) {
		f, s := drawPair(rng)
		return func(k *Key, c *Change) { MVRegSet(k, c, s.Value) }, []fact{f}, known
	},
	want: func(known []fact) string { return fmt.Sprintf("%q", distinctValues(known)) },
	got:  func(k *Key) string { return fmt.Sprintf("%q", MVRegGet(k)) },
}

func modelLog(known []fact) (cutoff uint64, pairs []fact) {
	for _, f := range where(known, func(f fact) bool { return f.cutoff }) {
		cutoff = max(cutoff, f.time)
	}
	pairs = where(known, func(f fact) bool { return !f.cutoff && f.time >= cutoff })
	slices.SortFunc(pairs, newestFirst)
	return cutoff, slices.CompactFunc(pairs, func(a, b fact) bool { return newestFirst(a, b) == 0 })
}

var tLogModel = typeModel{
	step: func(rng *rand.Rand, known []fact) (run func(*Key, *Change), says, cancels []fact) {
		cutoff, pairs := modelLog(known)
		f, s := drawPair(rng)
		var to uint64
		switch n := rng.IntN(30); rng.IntN(16) {
		case 0:
			run, to = func(k *Key, c *Change) { TLogTrimAt(k, c, f.time/4) }, f.time/4
		case 1, 2:
			run = func(k *Key, c *Change) { TLogTrim(k, c, uint64(n)) }
			if n == 0 && len(pairs) > 0 {
				to = pairs[0].time + 1
			} else if n > 0 && n <= len(pairs) {
				to = pairs[n-1].time
			}
		default:
			run = func(k *Key, c *Change) { TLogInsert(k, c, s) }
			if f.time >= cutoff && !slices.ContainsFunc(pairs, func(p fact) bool { return newestFirst(p, f) == 0 }) {
				says = []fact{f}
			}
		}
		if to > cutoff {
			return run, []fact{{cutoff: true, time: to}}, where(known, func(f fact) bool { return f.time < to })
		}
		return run, says, nil
	},
	want: func(known []fact) string {
		cutoff, pairs := modelLog(known)
		out := fmt.Sprint(cutoff, len(pairs))
		for _, f := range pairs {
			out += fmt.Sprintf(" %q@%d", f.value, f.time)
		}
		return out
	},
	got: func(k *Key) string {
		out := fmt.Sprint(TLogCutoff(k), TLogSize(k))
		for s := range TLogGet(k, TLogSize(k)) {
			out += fmt.Sprintf(" %q@%d", s.Value, s.Time)
		}
		return out
	},
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func path(names ...string) Path {
	var raw [][]byte
	for _, name := range names {
		raw = append(raw, []byte(name))
	}
	return must(ParsePath(raw))
}

func under(known []fact, at []string) []fact {
	return where(known, func(f fact) bool { return len(f.path) >= len(at) && slices.Equal(f.path[:len(at)], at) })
}

var jsonNames = []string{"", "a", "a\x00", "ab"}

// drawJSON returns a document and the facts that it stands for at a path.
func drawJSON(rng *rand.Rand, at []string, depth int) (text string, facts []fact) {
	kind := rng.IntN(3)
	if depth == 0 || kind == 0 {
		text = pick(rng, "1", "1.0", `"x"`, "true", "null")
		return text, []fact{{value: text, path: at}}
	}
	var parts []string
	for range rng.IntN(4) {
		inner, label := at, ""
		if kind == 1 {
			name := pick(rng, jsonNames...)
			inner, label = append(slices.Clone(at), name), string(must(json.Marshal(name)))+" : "
		}
		part, more := drawJSON(rng, inner, depth-1)
		parts, facts = append(parts, label+part), append(facts, more...)
	}
	return " {["[kind:kind+1] + strings.Join(parts, ", ") + " }]"[kind:kind+1], facts
}

func modelJSON(known []fact, at []string) string {
	parts := distinctValues(where(under(known, at), func(f fact) bool { return len(f.path) == len(at) }))
	var children []string
	for _, name := range jsonNames {
		if inner := append(slices.Clone(at), name); len(under(known, inner)) > 0 {
			children = append(children, string(must(json.Marshal(name)))+":"+modelJSON(known, inner))
		}
	}
	if children != nil {
		parts = append(parts, "{"+strings.Join(children, ",")+"}")
	}
	if len(parts) > 1 {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return strings.Join(parts, "")
}

var uJSONModel = typeModel{
	step: func(rng *rand.Rand, known []fact) (func(*Key, *Change), []fact, []fact) {
		at := []string{pick(rng, jsonNames...), pick(rng, jsonNames...)}[:pick(rng, 0, 1, 1, 2, 2, 2)]
		text, facts := drawJSON(rng, at, 0)
		value := must(ParsePrimitive(path(at...), []byte(text)))
		same := where(known, func(f fact) bool { return f.value == text && slices.Equal(f.path, at) })
		switch rng.IntN(8) {
		case 0:
			return func(k *Key, c *Change) { UJSONClear(k, c, path(at...)) }, nil, under(known, at)
		case 1, 2:
			text, facts = drawJSON(rng, at, 3)
			doc := must(ParseDocument(path(at...), []byte(text)))
			return func(k *Key, c *Change) { UJSONSet(k, c, doc) }, facts, under(known, at)
		case 3, 4:
			return func(k *Key, c *Change) { UJSONRemove(k, c, value) }, nil, same
		}
		return func(k *Key, c *Change) { UJSONInsert(k, c, value) }, facts, same
	},
	want: func(known []fact) string { return modelJSON(known, nil) + " " + modelJSON(known, []string{"a"}) },
	got:  func(k *Key) string { return string(UJSONGet(append(UJSONGet(nil, k, path()), ' '), k, path("a"))) },
}
