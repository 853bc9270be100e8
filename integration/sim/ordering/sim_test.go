package ordering

import (
	"bytes"
	"flag"
	"os"
	"testing"
)

const defaultSeeds = 300

var (
	seeds  = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	first  = flag.Uint64("first", 1, "the first seed")
	replay = flag.Uint64("seed", 0, "run this seed alone, and print its trace")
)

func TestSeeds(t *testing.T) {
	if *replay != 0 {
		if _, failure := Run(*replay, os.Stdout); failure != "" {
			t.Fatal(failure)
		}
		return
	}
	total := Tally{}
	for seed := *first; seed < *first+*seeds; seed++ {
		tally, failure := Run(seed, nil)
		if failure != "" {
			t.Fatalf("seed %d: %s\nreplay it with: make sim SIM=ordering SEED=%[1]d", seed, failure)
		}
		for event, n := range tally {
			total[event] += n
		}
	}
	t.Logf("%d seeds from %d passed: %v", *seeds, *first, total)
	for _, event := range Events {
		if total[event] == 0 && *seeds >= defaultSeeds {
			t.Errorf("no seed reached %q", event)
		}
	}
}

func TestASeedRepeatsExactly(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		var once, again bytes.Buffer
		Run(seed, &once)
		Run(seed, &again)
		if !bytes.Equal(once.Bytes(), again.Bytes()) {
			t.Fatalf("two runs of seed %d left different traces", seed)
		}
	}
}
