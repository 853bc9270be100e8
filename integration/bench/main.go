// Command bench measures Sluice beside Valkey, Kvrocks and etcd, on loopback. Run
// it on an idle Linux machine. `bench report` merges the results of several runs, and
// makes tables and a chart of them. Of the product it may import node/admin only.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one invocation's settings, and what it has found so far.
type bench struct {
	sluice     string
	against    string // another build of Sluice, or empty
	runs, keys int
	rate       int           // of the mixed workload
	least      time.Duration // of a run of writes
	peerMost   time.Duration // of a peer's run of writes
	briefly    time.Duration // the length of any other run
	soakTime   time.Duration
	skip       *regexp.Regexp // nil if nothing is left out
	out        io.Writer

	measure string // that is being taken
	setup   setup
	results results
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
	{"eviction", (*bench).eviction}, {"mixed", (*bench).mixed},
	{"soak", (*bench).soak}, // last, since it is taken only when asked for
}

func main() {
	run, args := runMeasures, os.Args[1:]
	if len(args) > 0 && args[0] == "report" {
		run, args = report, args[1:]
	}
	if err := run(args); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runMeasures(args []string) error {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	b, flags := bench{out: os.Stdout}, flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&b.sluice, "sluice", "bin/sluice", "the binary to measure")
	flags.StringVar(&b.against, "against", "", "another Sluice binary, which takes turns with the first")
	flags.IntVar(&b.runs, "runs", 3, "runs of each contestant")
	flags.IntVar(&b.keys, "keys", 1_000_000, "keys in the data set")
	flags.IntVar(&b.rate, "rate", 15_000, "commands a second in the mixed workload")
	flags.DurationVar(&b.least, "time", 12*time.Second, "least length of a run of writes; Sluice goes on until it has finished a checkpoint")
	flags.DurationVar(&b.peerMost, "peer-time", time.Minute, "greatest length of a peer's run of writes; until then it is sent as many as Sluice was")
	flags.DurationVar(&b.briefly, "brief", 3*time.Second, "length of a run that causes no checkpoint, such as one of reads")
	flags.DurationVar(&b.soakTime, "soak", 30*time.Minute, "length of the measure soak")
	flags.Func("skip", "leave out each contest, contestant or load for which `regexp` matches \"measure/its name\"", func(text string) (err error) {
		b.skip, err = regexp.Compile(text)
		return err
	})
	only := flags.String("only", strings.Join(names[:len(names)-1], ","), "the measures to take")
	file := flags.String("results", "", "a JSON `file` to write the figures to")
	_ = flags.Parse(args) // it exits on an error

	chosen := strings.Split(*only, ",")
	switch unknown := slices.IndexFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }); {
	case flags.NArg() > 0:
		return fmt.Errorf("%q is not a flag; the only subcommand is report", flags.Arg(0))
	case unknown >= 0:
		return fmt.Errorf("there is no measure %q; -only takes any of %s", chosen[unknown], strings.Join(names, ","))
	case min(b.runs, b.keys, b.rate) < 1 || min(b.least, b.peerMost, b.briefly, b.soakTime) <= 0:
		return errors.New("-runs, -keys, -rate, -time, -peer-time, -brief and -soak must be more than zero")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.setup = b.describeSetup(ctx, args)
	return b.take(ctx, chosen, *file)
}

// take goes on after a measure that fails. It saves after each, so that an interruption loses only one.
func (b *bench) take(ctx context.Context, chosen []string, file string) error {
	var failed []string
	for i := 0; i < len(chosen) && ctx.Err() == nil; i++ {
		b.measure = chosen[i]
		began := time.Now()
		if err := measures[placeOf(b.measure)].run(b, ctx); err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", b.measure, err)
			failed = append(failed, b.measure)
		}
		b.print(fmt.Sprintf("(%s took %v)\n", b.measure, time.Since(began).Round(time.Second)))
		if file != "" {
			if err := b.results.save(file); err != nil {
				return err
			}
		}
	}
	b.print(b.results.markdown())
	if len(failed) > 0 {
		return fmt.Errorf("these measures failed: %s", strings.Join(failed, ","))
	}
	return ctx.Err()
}

// placeOf returns a measure's index in measures, or -1.
func placeOf(name string) int {
	return slices.IndexFunc(measures, func(m measure) bool { return m.name == name })
}

// skips reports whether -skip leaves out a part of the current measure.
func (b *bench) skips(name string) bool {
	return b.skip != nil && b.skip.MatchString(b.measure+"/"+name)
}

func (b *bench) print(lines ...string) {
	for _, line := range lines {
		_, _ = fmt.Fprintln(b.out, line)
	}
}
