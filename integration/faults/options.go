package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/check"
	"github.com/sluicedb/sluice/integration/faults/internal/nemesis"
	"github.com/sluicedb/sluice/integration/faults/internal/workload"
)

type options struct {
	duration  time.Duration
	seed      uint64
	workloads []workload.Workload
	nemeses   []nemesis.Nemesis
	out       string
	overlay   string
	recheck   string
	lab       bool
}

func workloadName(w workload.Workload) string { return w.Name }

func nemesisName(n nemesis.Nemesis) string { return n.Name }

// parseOptions takes an empty value as the default, so that make can pass its variables as they are.
func parseOptions(args []string) options {
	o := options{duration: 3 * time.Minute, seed: rand.Uint64N(1e9), workloads: workload.All(), nemeses: nemesis.All(), out: "out/faults"}
	flags := flag.NewFlagSet("faults", flag.ExitOnError)
	option := func(name, usage string, set func(string) error) {
		flags.Func(name, usage, func(text string) error {
			if text == "" {
				return nil
			}
			return set(text)
		})
	}
	option("duration", "least `time` under faults; every nemesis gets a turn regardless (default 3m)", func(text string) (err error) {
		o.duration, err = time.ParseDuration(text)
		return err
	})
	option("seed", "`number` that picks the faults and the clients' choices (default random)", func(text string) (err error) {
		o.seed, err = strconv.ParseUint(text, 10, 64)
		return err
	})
	option("workload", "`names`, of "+names(o.workloads, workloadName)+" (default all)", func(text string) (err error) {
		o.workloads, err = pick(workload.All(), workloadName, text)
		return err
	})
	option("nemesis", "`names`, of "+names(o.nemeses, nemesisName)+" (default all)", func(text string) (err error) {
		o.nemeses, err = pick(nemesis.All(), nemesisName, text)
		return err
	})
	option("out", "`directory` for the history, the timeline and the nodes' logs (default out/faults)", func(text string) error {
		o.out = text
		return nil
	})
	flags.BoolVar(&o.lab, "lab", false, "test the five nodes of the lab that is up, and delete their data, in place of local processes")
	flags.StringVar(&o.overlay, "overlay", "", "build the product with this go build -overlay `file`")
	flags.StringVar(&o.recheck, "recheck", "", "run nothing, and judge this history `file` instead; give the --workload and --nemesis of its run")
	_ = flags.Parse(args) // it exits on an error
	o.workloads = workload.WithWitness(o.workloads)
	return o
}

// within leaves out what the rig cannot do to these nodes, and returns a line that says so. It fails if no nemesis is left.
func (o *options) within(reach nemesis.Reach, why string) (remark string, err error) {
	var left []string
	o.nemeses = slices.DeleteFunc(o.nemeses, func(n nemesis.Nemesis) bool {
		if n.Needs > reach {
			left = append(left, n.Name)
		}
		return n.Needs > reach
	})
	if i := slices.IndexFunc(o.workloads, func(w workload.Workload) bool { return w.Name == workload.Copies }); i >= 0 && reach < nemesis.Processes {
		o.workloads, left = slices.Delete(o.workloads, i, i+1), append(left, workload.Copies)
	}
	if len(left) > 0 {
		remark = fmt.Sprintf("left out, because %s: %s", why, strings.Join(left, ", "))
	}
	if len(o.nemeses) == 0 {
		return "", errors.New("every chosen nemesis is " + remark)
	}
	return remark, nil
}

func names[T workload.Workload | nemesis.Nemesis](items []T, name func(T) string) string {
	var all []string
	for _, item := range items {
		all = append(all, name(item))
	}
	return strings.Join(all, ",")
}

func pick[T workload.Workload | nemesis.Nemesis](all []T, name func(T) string, list string) ([]T, error) {
	if list == "all" {
		return all, nil
	}
	wanted := strings.Split(list, ",")
	for _, word := range wanted {
		if !slices.ContainsFunc(all, func(item T) bool { return name(item) == word }) {
			return nil, fmt.Errorf("%q is not one of %s", word, names(all, name))
		}
	}
	return slices.DeleteFunc(all, func(item T) bool { return !slices.Contains(wanted, name(item)) }), nil
}

// checkers returns those that the run must give something to check.
func (o options) checkers() []check.Checker {
	var checkers []check.Checker
	for _, w := range o.workloads {
		checkers = append(checkers, w.Checker)
	}
	if slices.ContainsFunc(o.nemeses, func(n nemesis.Nemesis) bool { return n.Flushes }) {
		checkers = append(checkers, check.Flushes)
	}
	return append(checkers, check.Epochs, check.Identical, check.Availability)
}
