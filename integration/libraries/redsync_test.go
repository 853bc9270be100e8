package libraries

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

// The nodes are one Redis, so each client gets one of them. They are not the independent servers of the Redlock algorithm.
func TestRedsync(t *testing.T) {
	t.Parallel()
	onEach(t, func(t *testing.T, start func() servers) {
		const turns = 10
		var holders, taken atomic.Int64
		var clients sync.WaitGroup
		for _, addr := range start().addrs {
			client := redis.NewClient(&redis.Options{Addr: addr, Password: password, ReadTimeout: time.Minute})
			t.Cleanup(func() { _ = client.Close() })
			mutex := redsync.New(goredis.NewPool(client)).NewMutex("lock", redsync.WithExpiry(10*time.Minute), redsync.WithTries(5000), redsync.WithRetryDelay(5*time.Millisecond))
			clients.Go(func() {
				for range turns {
					if err := mutex.LockContext(t.Context()); err != nil {
						t.Error(err)
						return
					}
					taken.Add(1)
					alone := holders.Add(1) == 1
					extended, err := mutex.ExtendContext(t.Context())
					holders.Add(-1)
					if released, releaseErr := mutex.UnlockContext(t.Context()); !alone || !extended || !released {
						t.Errorf("alone: %t; extended: %t, %v; released: %t, %v", alone, extended, err, released, releaseErr)
					}
				}
			})
		}
		clients.Wait()
		if taken.Load() != 3*turns {
			t.Errorf("the lock was taken %d times", taken.Load())
		}
	})
}
