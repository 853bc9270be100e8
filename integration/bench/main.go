// Command bench measures Sluice beside Valkey, Kvrocks and etcd, on loopback. Run
// it on an idle Linux machine. Of the product it may import node/admin only.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one invocation's settings.
type bench struct {
	sluice     string
	runs, keys int
	least      time.Duration
	out        io.Writer
}

type measure struct {
	name string
	run  func(*bench, context.Context) error
}

var measures = []measure{
	{"strings", (*bench).strings}, {"counters", (*bench).counters}, {"collections", (*bench).collections},
	{"durable", (*bench).durable}, {"replicated", (*bench).replicated}, {"flush", (*bench).flush},
	{"flushsize", (*bench).flushSize},
	{"unflush", (*bench).unflush},
	{"fixture", (*bench).fixture},
	{"restore", (*bench).restore},
	{"cycles", (*bench).cycles}, {"starts", (*bench).starts}, {"resync", (*bench).resync},
	{"catchup", (*bench).catchUp}, {"large", (*bench).large}, {"scale", (*bench).scale},
	{"sizes", (*bench).sizes}, {"keymemory", (*bench).keyMemory}, {"waits", (*bench).waits}, {"appends", (*bench).appends},
	{"paged", (*bench).paged}, {"flushdb", (*bench).flushDB}, {"restarts", (*bench).restarts},
	{"ordered", (*bench).ordered}, {"decisions", (*bench).decisions}, {"failover", (*bench).failover}, {"sites", (*bench).sites},
	{"sequences", (*bench).sequences}, {"families", (*bench).families},
	{"publish", (*bench).publish}, {"scripts", (*bench).scripts}, {"bullmq", (*bench).bullMQ},
	{"wakeup", (*bench).wakeUp}, {"longqueue", (*bench).longQueue},
	{"streams", (*bench).streams}, {"archive", (*bench).archive}, {"import", (*bench).importFile},
	{"eviction", (*bench).eviction},
}

func main() {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	b := bench{out: os.Stdout}
	flag.StringVar(&b.sluice, "sluice", "bin/sluice", "the binary to measure")
	flag.IntVar(&b.runs, "runs", 3, "runs of each contestant")
	flag.IntVar(&b.keys, "keys", 1_000_000, "keys in the data set")
	flag.DurationVar(&b.least, "time", 15*time.Second, "least length of a run of writes")
	only := flag.String("only", strings.Join(names, ","), "the measures to take")
	flag.Parse()

	chosen := strings.Split(*only, ",")
	if i := slices.IndexFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }); i >= 0 || b.runs < 1 {
		fmt.Fprintf(os.Stderr, "bench: -runs is at least 1, and -only takes any of %s\n", strings.Join(names, ","))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	failed := false
	for _, name := range chosen {
		if err := measures[slices.Index(names, name)].run(&b, ctx); err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", name, err)
			failed = true
			if ctx.Err() != nil {
				break
			}
		}
	}
	stop()
	if failed {
		os.Exit(1)
	}
}

func (b *bench) print(lines ...string) {
	for _, line := range lines {
		_, _ = fmt.Fprintln(b.out, line)
	}
}
