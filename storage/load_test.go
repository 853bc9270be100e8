package storage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluicedb/sluice/crdt"
)

func warmNames(from, to int) (names [][]byte) {
	for i := from; i < to; i++ {
		names = append(names, fmt.Append(nil, "key", i))
	}
	return names
}

func TestWarmReadsTheColdKeysOfABatchOnlyIfItMayWait(t *testing.T) {
	f, space := start(t, true, 64<<10), crdt.NewSpace(0, crdt.MVReg)
	f.setMany(5000)
	f.checkpoint()
	f.restart()
	names := append(warmNames(0, WarmBatch-2), []byte("key0"), []byte("absent"))
	before := f.io.gets.Load()
	f.session.SetNoWait(true)
	f.session.Warm(space, names)
	if f.io.gets.Load() != before {
		t.Fatal("a Session that may not wait has read the disk")
	}
	f.session.SetNoWait(false)
	f.session.Warm(space, names)
	if reads := f.io.gets.Load() - before; reads < WarmBatch/2 || reads >= WarmBatch {
		t.Fatalf("%d reads for %d keys, most of them cold", reads, WarmBatch-1)
	}
	before = f.io.gets.Load()
	for _, name := range names[:WarmBatch-1] {
		f.expect(string(name), "value")
	}
	f.expect("absent", "")
	if reads := f.io.gets.Load() - before; reads > 2 { // loading the last keys may have evicted one
		t.Errorf("the keys were read %d times more", reads)
	}
}

// Each client counts the same keys up, while checkpoints and evictions go on. A key that was installed from a stale read would lose steps.
func TestClientsThatLoadAheadLoseNoWrite(t *testing.T) {
	const keys, clients, batches = 600, 4, 150
	f, space := start(t, true, 32<<10), crdt.NewSpace(0, crdt.MVReg)
	padding := strings.Repeat(" ", 100)
	count := func(k *crdt.Key) (n int) {
		if values := crdt.MVRegGet(k); len(values) > 0 {
			n, _ = strconv.Atoi(strings.TrimSpace(string(values[0])))
		}
		return n
	}
	var want [keys]atomic.Int64
	var all sync.WaitGroup
	for client := range uint64(clients) {
		all.Go(func() {
			session, random := f.NewSession(), rand.New(rand.NewPCG(client, 0))
			for range batches {
				from := random.IntN(keys - WarmBatch)
				names := warmNames(from, from+WarmBatch)
				if client > 0 { // one client takes the plain way
					session.Warm(space, names)
				}
				var err error
				for i, name := range names {
					want[from+i].Add(1)
					err = errors.Join(err, session.Write(crdt.KeyID{Space: space, Name: name}, func(k *crdt.Key, c *crdt.Change) error {
						crdt.MVRegSet(k, c, fmt.Append(nil, count(k)+1, padding))
						return nil
					}))
				}
				if err := errors.Join(err, session.Commit()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	for i, name := range warmNames(0, keys) {
		f.look(crdt.KeyID{Space: space, Name: name}, func(k *crdt.Key) {
			if got := count(k); int64(got) != want[i].Load() {
				t.Errorf("%s has counted %d steps of %d", name, got, want[i].Load())
			}
		})
	}
	if stats := f.DB().Stats(); stats.ColdReads < keys || stats.Checkpoints == 0 {
		t.Errorf("the keys were not cold enough: %+v", stats)
	}
}
