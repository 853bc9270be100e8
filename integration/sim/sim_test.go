package sim

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"
)

const defaultSeeds = 400

var (
	seeds  = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	first  = flag.Uint64("first", 1, "the first seed")
	replay = flag.Uint64("seed", 0, "run this seed alone, and print its trace")
)

func TestMain(m *testing.M) {
	// A run keeps little and allocates much, so by default the collector would take most of the time.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(128 << 20)
	os.Exit(m.Run())
}

func report(seed uint64, problem string) string {
	return fmt.Sprintf("seed %d: %s\nreplay it with: make sim SEED=%d", seed, problem, seed)
}

func TestSeeds(t *testing.T) {
	if *replay != 0 {
		if _, failed := Run(*replay, os.Stdout); failed != nil {
			t.Fatal(report(*replay, failed.Error()))
		}
		return
	}
	if testing.Short() {
		*seeds = min(*seeds, 50)
	}
	began := time.Now()
	s := sweep{next: *first, end: *first + *seeds}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(s.work)
	}
	workers.Wait()
	if s.failed != nil {
		t.Fatal(report(s.end, s.failed.Error()))
	}
	t.Logf("%d seeds from %d passed in %s: %v", *seeds, *first, time.Since(began).Round(time.Millisecond), &s.tally)
	if unreached := s.tally.Unreached(); len(unreached) > 0 && *seeds >= defaultSeeds {
		t.Errorf("no seed reached: %q", unreached)
	}
}

// sweep shares out a range of seeds. A failure becomes the end of the range, so
// the lowest failing seed is the one reported, however many workers there are.
type sweep struct {
	mu        sync.Mutex
	next, end uint64
	tally     Tally
	failed    *Violation
}

func (s *sweep) work() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.next < s.end {
		seed := s.next
		s.next++
		s.mu.Unlock()
		watchdog := time.AfterFunc(2*time.Minute, func() {
			debug.SetTraceback("all")
			panic(report(seed, "it does not end"))
		})
		tally, failed := Run(seed, nil)
		watchdog.Stop()
		s.mu.Lock()
		s.tally.Add(tally)
		if failed != nil && seed < s.end {
			s.end, s.failed = seed, failed
		}
	}
}

// The trace holds a checksum of every message and of all that each disk was given.
func TestASeedRepeatsExactly(t *testing.T) {
	for seed := uint64(1); seed <= 25; seed++ {
		var once, again bytes.Buffer
		traced, _ := Run(seed, &once)
		_, _ = Run(seed, &again)
		if !bytes.Equal(once.Bytes(), again.Bytes()) {
			t.Fatal(report(seed, "two runs left different traces"))
		}
		if untraced, _ := Run(seed, nil); untraced != traced {
			t.Fatal(report(seed, "tracing changed the run"))
		}
	}
}
