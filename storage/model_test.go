package storage

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

// twin is the plain map that the cache, the log and the rows must agree with.
type twin struct {
	keys map[string]*crdt.Key // by type digit and name
	all  contents
}

func (w *twin) write(f *fixture, id crdt.KeyID, command func(*crdt.Key, *crdt.Change)) {
	name := fmt.Sprint(uint8(id.Space), string(id.Name))
	if w.keys[name] == nil {
		w.keys[name] = new(crdt.Key)
	}
	f.write(id, func(k *crdt.Key, stored *crdt.Change) {
		if k.Large() && !w.keys[name].Large() { // a tree describes a trim with other mutations
			w.keys[name] = w.keys[name].Expand()
		} else if !k.Large() && w.keys[name].Empty() {
			w.keys[name] = new(crdt.Key)
		}
		c := crdt.Change{Level2: true}
		c.Reset(stored.Edit(id).First)
		command(w.keys[name], &c)
		w.keys[name].Apply(c.Edit(id), nil)
		command(k, stored)
	})
	f.check(w.all.put(id, w.keys[name]))
}

func (w *twin) names(t crdt.Type) (names []string) {
	for name, k := range w.keys {
		if k.Exists() && name[0] == '0'+byte(t) {
			names = append(names, name[1:])
		}
	}
	slices.Sort(names)
	return names
}

func drawWrite(rng *rand.Rand) (crdt.KeyID, func(*crdt.Key, *crdt.Change)) {
	t, name := []crdt.Type{crdt.GCount, crdt.MVReg, crdt.TLog}[rng.IntN(3)], fmt.Sprint("k", rng.IntN(150))
	if t == crdt.TLog {
		name = fmt.Sprint("log", rng.IntN(4))
	}
	if rng.IntN(30) == 0 {
		name = strings.Repeat("n", 70_000+rng.IntN(2))
	}
	value, ts := []byte(strings.Repeat("v", []int{0, 10, 10, 100, 300, 300, 5000}[rng.IntN(7)])), rng.Uint64N(1000)
	if rng.IntN(300) == 0 {
		value = make([]byte, 600<<10)
	}
	n := rng.IntN(40)
	return key(t, name), func(k *crdt.Key, c *crdt.Change) {
		switch {
		case n == 0 || n < 10 && t != crdt.TLog:
			crdt.Delete(k, c, t)
		case t == crdt.GCount:
			crdt.GCountInc(k, c, ts)
		case t == crdt.MVReg:
			crdt.MVRegSet(k, c, value)
		case n == 1:
			crdt.TLogTrim(k, c, 30)
		default:
			crdt.TLogInsert(k, c, crdt.Stamped{Value: value, Time: ts})
		}
	}
}

func TestEveryConfigurationMatchesAPlainMap(t *testing.T) {
	for name, config := range map[string]struct {
		disk  bool
		cache int64
	}{"memory": {false, 1 << 30}, "disk": {true, 1 << 30}, "tiny cache": {true, 16 << 10}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, rng := start(t, config.disk, config.cache), rand.New(rand.NewPCG(1, 2))
			f.opts.World.StepBytes = 20_000
			w := &twin{map[string]*crdt.Key{}, contents{}}
			for range 20 {
				open, then := f.snapshot(), maps.Clone(w.all)
				for i := range 100 {
					id, command := drawWrite(rng)
					w.write(f, id, command)
					if i%20 == 0 {
						_, err := f.DB().StepCheckpoint()
						f.check(err)
					}
				}
				if rng.IntN(2) == 0 {
					f.expectContents(f.read(open, nil), then)
				} else {
					f.expectContents(f.read(open, f.DB().Vector()), w.all)
				}
				f.DB().Retain(nil)
				f.check(f.Tidy())
				if config.disk && rng.IntN(3) == 0 {
					f.kill()
					f.check(f.open())
				}
				w.check(f)
			}
			f.expectContents(f.contents(), w.all)
		})
	}
}

func (w *twin) check(f *fixture) {
	total := 0
	for _, t := range crdt.Types() {
		total += len(w.names(t))
		if got := f.scan(crdt.NewSpace(0, t), 7, func() {}); !slices.Equal(got, w.names(t)) {
			f.t.Fatalf("%v: scanned %d keys, want %d", t, len(got), len(w.names(t)))
		}
	}
	if got := f.DB().Stats().Keys; got != int64(total) {
		f.t.Fatalf("counted %d keys, want %d", got, total)
	}
}
