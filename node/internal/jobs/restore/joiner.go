package restore

import (
	"errors"
	"sync"
	"time"

	"github.com/sluicedb/sluice/archive/batch"
)

// fragmentLife is how long the start of a batch is kept for a client that may have gone.
const fragmentLife = time.Minute

// joiner puts the fragments of a batch together.
type joiner struct {
	mu      sync.Mutex
	partial []byte // the fragments so far
	expiry  *time.Timer
}

// join returns the whole batch once f has ended it.
func (j *joiner) join(f batch.Fragment) ([]byte, error) {
	if f.Offset == 0 && f.Last {
		return f.Data, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.expiry != nil {
		j.expiry.Stop()
	}
	sofar := j.partial
	j.partial = nil
	if f.Offset != uint64(len(sofar)) || len(sofar)+len(f.Data) > batch.MaxSize {
		return nil, errors.New("it is too large, or its start did not come in time")
	}
	sofar = append(sofar, f.Data...)
	if f.Last {
		return sofar, nil
	}
	j.partial, j.expiry = sofar, time.AfterFunc(fragmentLife, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.partial = nil
	})
	return nil, nil
}
