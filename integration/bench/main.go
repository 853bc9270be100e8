// Command bench measures Sluice beside Valkey on loopback. Run it on an idle
// machine. Of the product it may import node/admin only.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// bench is one invocation's settings.
type bench struct {
	sluice, valkey string
	runs, requests int
	keys           int
	out            io.Writer
}

func main() {
	b := bench{out: os.Stdout}
	flag.StringVar(&b.sluice, "sluice", "bin/sluice", "the binary to measure")
	flag.StringVar(&b.valkey, "valkey", "valkey-server", "the peer")
	flag.IntVar(&b.runs, "runs", 3, "runs of each contestant")
	flag.IntVar(&b.requests, "requests", 10_000_000, "requests in a throughput run; enough to include checkpoints")
	flag.IntVar(&b.keys, "keys", 1_000_000, "keys in the data set")
	only := flag.String("only", "", "run one measure: counters, sizes, resync, streams or archive")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, *only)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, only string) error {
	found := false
	for _, measure := range []struct {
		name string
		run  func(context.Context) error
	}{{"counters", b.counters}, {"sizes", b.sizes}, {"resync", b.resync}, {"streams", b.streams}, {"archive", b.archive}} {
		if only != "" && only != measure.name {
			continue
		}
		found = true
		if err := measure.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", measure.name, err)
		}
	}
	if !found {
		return fmt.Errorf("there is no measure %q; see -help", only)
	}
	return nil
}

func (b *bench) print(lines ...string) {
	for _, line := range lines {
		_, _ = fmt.Fprintln(b.out, line)
	}
}

// samples is one figure from each run.
type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

// show gives the median and the spread, each in the given format.
func (s samples) show(format string) string {
	return fmt.Sprintf(format+" ("+format+" to "+format+")", s.median(), slices.Min(s), slices.Max(s))
}
