package crdt

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/sluicedb/sluice/internal/codec"
)

// paddedCell returns a cell whose every byte follows from its name and its length.
func paddedCell(name string, padding int) cell {
	return append(codec.AppendBytes(nil, []byte(name)), bytes.Repeat([]byte{name[len(name)-1] + byte(padding)}, padding)...)
}

// The twin is a sorted slice of the names. Their numbers often tie.
func checkTree(t *testing.T, rng *rand.Rand, tr *tree, want []string) {
	t.Helper()
	var up, down, tail []string
	into := func(names *[]string) func(uint64, cell) bool {
		return func(_ uint64, c cell) bool {
			name := string(c.member())
			if !bytes.Equal(c, paddedCell(name, len(c)-1-len(name))) {
				t.Fatalf("the cell of %s has become %q", name, c)
			}
			*names = append(*names, name)
			return true
		}
	}
	name := strconv.Itoa(rng.IntN(30_000))
	number := uint64(name[0])
	rank, found := slices.BinarySearch(want, name)
	tr.walk(0, 1, into(&up))
	tr.walk(rank-1, -1, into(&down))
	tr.ascend(number, []byte(name), into(&tail))
	slices.Reverse(down)
	if !slices.Equal(up, want) || !slices.Equal(down, want[:rank]) || !slices.Equal(tail, want[rank:]) || tr.size() != len(want) {
		t.Fatalf("%d cells of %d: %d before %s and %d from it, want %d before", len(up), len(want), len(down), name, len(tail), rank)
	}
	got := tr.rank(func(n uint64, c cell) bool { return n > number || n == number && string(c.member()) >= name })
	if got != rank || tr.rankOf(number, []byte(name)) != rank || (tr.get(number, []byte(name)) != nil) != found {
		t.Fatalf("%s has rank %d, want %d, and is there: %v", name, got, rank, found)
	}
}

func TestATreeMatchesASortedSliceAndItsCopiesStandStill(t *testing.T) {
	rng, k := rand.New(rand.NewPCG(1, 1)), new(Key).Expand()
	var names, namesThen []string
	tr, then := k.tree, k.Expand()
	for step := 0; step < 40_000 || len(names) > 0; step++ {
		name := strconv.Itoa(rng.IntN(30_000))
		growing := step < 40_000 && rng.IntN(5) > 0
		if !growing && len(names) > 0 {
			name = names[pick(rng, 0, len(names)-1, rng.IntN(len(names)))]
		}
		i, found := slices.BinarySearch(names, name)
		switch {
		case growing:
			tr.set(uint64(name[0]), paddedCell(name, pick(rng, 0, 0, 0, 0, 30, longCell-7, 3*longCell, maxLeafBytes*count(step%50 == 0))))
			if !found {
				names = slices.Insert(names, i, name)
			}
		case step%700 == 0:
			end := min(i+rng.IntN(pick(rng, 10, 3000)), len(names))
			tr.deleteRanks(i, end)
			names = slices.Delete(names, i, end)
		default:
			tr.delete(uint64(name[0]), []byte(name))
			if found {
				names = slices.Delete(names, i, i+1)
			}
		}
		if step%500 == 0 {
			checkTree(t, rng, tr, names)
			checkTree(t, rng, then.tree, namesThen)
			checkAccounts(t, k)
			then, namesThen = k.Expand(), slices.Clone(names)
		}
	}
	checkTree(t, rng, tr, nil)
	if tr.root.node.links != nil {
		t.Error("an empty tree is more than a leaf")
	}
}

func TestAStreakFillsItsLeaves(t *testing.T) {
	const cells = 20_000
	for _, step := range []int{1, -1} {
		rng, k := rand.New(rand.NewPCG(2, 2)), new(Key).Expand()
		var names []string
		for i := range cells {
			name := strconv.Itoa(150_000 + step*i)
			k.tree.set(uint64(name[0]), paddedCell(name, 0))
			names = append(names, name)
			switch i % 1000 { // a copy breaks the streak, and so does a cell that outgrows its leaf
			case 0:
				k.Expand()
			case 500:
				k.tree.set(uint64(name[0]), paddedCell(name, maxLeafBytes))
			}
		}
		slices.Sort(names)
		checkTree(t, rng, k.tree, names)
		checkAccounts(t, k)
		if leaves := countLeaves(k.tree.root); leaves > cells/(fanout*3/4) {
			t.Errorf("%d cells take %d leaves", cells, leaves)
		}
	}
}

func countLeaves(l link) (leaves int) {
	for _, child := range l.node.links {
		leaves += countLeaves(child)
	}
	return max(leaves, 1)
}
