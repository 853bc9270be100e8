package storage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestBatchesAreUsedInOrderUntilTheFirstError(t *testing.T) {
	errFill, errUse := errors.New("fill"), errors.New("use")
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		last, badFill, badUse, lendEvery := random.IntN(20), random.IntN(40), random.IntN(40), 1+random.IntN(10)
		run := func(parallel bool) (used []int, err error) {
			count := 0 // belongs to the reader
			err = readAhead(&World{parallel: parallel}, func(batch *int) (filled, error) {
				*batch = count
				count++
				switch {
				case *batch == badFill:
					return batchCopied, errFill
				case *batch == last:
					return batchLast, nil
				case *batch%lendEvery == 0:
					return batchLent, nil
				}
				return batchCopied, nil
			}, func(batch *int) error {
				runtime.Gosched()
				if *batch%lendEvery == 0 && count != *batch+1 {
					t.Errorf("seed %d: the reader has gone on past the lent batch %d", seed, *batch)
				}
				used = append(used, *batch)
				if *batch == badUse {
					return errUse
				}
				return nil
			})
			return used, err
		}
		want, wantErr := run(false)
		if got, err := run(true); !slices.Equal(got, want) || !errors.Is(err, wantErr) || len(want) != min(last, badFill, badUse)+1 {
			t.Fatalf("seed %d: got %v, %v; want %v, %v", seed, got, err, want, wantErr)
		}
	}
}

// The rows and the log each hold many batches, with large keys and long frames among the rest.
func TestARecoveryThatReadsAheadFindsWhatAPlainOneDoes(t *testing.T) {
	f := start(t, true, 64<<20)
	for round := range 2 {
		f.checkpoint()
		for i := range 3000 {
			f.set(fmt.Sprint("key", i*(round+1)), strings.Repeat(fmt.Sprint(i, round), 50))
			if i%1000 == 0 {
				f.set(fmt.Sprint("long", i), strings.Repeat(fmt.Sprint(round), 10*readAheadBytes))
				f.check(errors.Join(f.addMembers(fmt.Sprint("large", i), 500*round, 500*round+500), f.session.Commit()))
			}
		}
	}
	want := f.contents()
	for _, parallel := range []bool{false, true} {
		f.kill()
		f.opts.World.parallel = parallel
		f.check(f.open())
		f.expectContents(f.contents(), want)
	}
}
