package storage

import (
	"cmp"
	"sync"
)

// filled says how a batch of readAhead stands to the next.
type filled int

const (
	batchCopied filled = iota // the next may be filled while it is used
	batchLent                 // it refers to its reader, which must therefore wait until it has been used
	batchLast
)

const (
	// readAheadBytes is about the size of a batch. All of them together fit in a processor's cache.
	readAheadBytes = 128 << 10
	readAheadDepth = 4
)

// readAhead has batches filled and then used, in order, until the last or an error. A batch whose filling has failed is still
// used. Where the World allows it, fill runs on another goroutine, a few batches ahead. It may be given a batch that has been used.
func readAhead[B any](world *World, fill func(*B) (filled, error), use func(*B) error) error {
	if world.parallel {
		return fillBeside(fill, use)
	}
	for batch := new(B); ; {
		how, fillErr := fill(batch)
		if err := cmp.Or(use(batch), fillErr); err != nil || how == batchLast {
			return err
		}
	}
}

func fillBeside[B any](fill func(*B) (filled, error), use func(*B) error) error {
	var (
		batches [readAheadDepth]B
		full    = make(chan *B, readAheadDepth)
		used    = make(chan struct{}, readAheadDepth)
		fillErr error
		filler  sync.WaitGroup
	)
	filler.Go(func() {
		defer close(full)
		for turn, waiting := 0, 0; ; turn++ {
			var how filled
			batch := &batches[turn%readAheadDepth]
			how, fillErr = fill(batch)
			full <- batch
			if how == batchLast || fillErr != nil {
				return
			}
			for waiting++; waiting == readAheadDepth || how == batchLent && waiting > 0; waiting-- {
				if _, wanted := <-used; !wanted {
					return
				}
			}
		}
	})
	defer filler.Wait()
	defer close(used)
	for batch := range full {
		if err := use(batch); err != nil {
			return err
		}
		used <- struct{}{}
	}
	return fillErr
}
