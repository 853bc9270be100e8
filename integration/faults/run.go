package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sluicedb/sluice/integration/faults/internal/build"
	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/copies"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/nemesis"
	"github.com/sluicedb/sluice/integration/faults/internal/network"
	"github.com/sluicedb/sluice/integration/faults/internal/workload"
	"github.com/sluicedb/sluice/node/admin"
)

// run sets the cluster up, tests it, and takes everything down again. Once the
// test has begun there is a history, error or not.
func run(ctx context.Context, o options) (_ *history.History, err error) {
	scratch, err := os.MkdirTemp("", "sluice-faults-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	binary, err := build.Sluice(ctx, scratch, o.overlay)
	if err != nil {
		return nil, err
	}
	var settings []string
	if binary.Unpatched != "" {
		settings = append(settings, "faults of the clock and the disk are unavailable: "+binary.Unpatched)
		o.nemeses = slices.DeleteFunc(slices.Clone(o.nemeses), func(n nemesis.Nemesis) bool { return n.Patched })
		if len(o.nemeses) == 0 {
			return nil, errors.New(settings[0])
		}
	}
	net, kind, err := network.Open()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, net.Close()) }()
	settings = append(settings, "network: "+kind, fmt.Sprintf("options: --seed %d --duration %v --workload %s --nemesis %s",
		o.seed, o.duration, names(o.workloads, workloadName), names(o.nemeses, nemesisName)))
	fmt.Println(strings.Join(settings, "\n"))

	var recorder atomic.Pointer[history.Recorder] // replaced when the load starts, to start its clock
	recorder.Store(history.NewRecorder())
	c, err := cluster.New(cluster.Config{
		Binary: binary.Path, Scratch: scratch, LogDir: o.out, Network: net,
		Crashed: func(n history.Node, how string) { recorder.Load().Incident(n, how) },
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	epoch, err := found(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("the cluster did not form; see the logs in %s: %w", o.out, err)
	}
	recorder.Store(history.NewRecorder())
	err = torment(ctx, o, c, recorder.Load())

	h := recorder.Load().History()
	h.HideMerges()
	h.FirstEpoch, h.Settings, h.Transfers = epoch, settings, c.Logged("applied a state transfer")
	return h, err
}

// found starts the nodes, and returns the epoch in which they all serve.
func found(ctx context.Context, c *cluster.Cluster) (epoch uint64, err error) {
	for _, n := range history.All() {
		err = errors.Join(err, c.Start(n))
	}
	for _, n := range history.All() {
		if err == nil {
			err = cluster.Await(ctx, cluster.Patience, func() error {
				status, err := c.Whole(ctx, n)
				epoch = status.Epoch
				return errors.Join(err, c.Serving(ctx, n))
			})
		}
	}
	if err == nil {
		err = cluster.Await(ctx, cluster.Patience, func() error {
			_, err := c.Call(ctx, 0, "SYSTEM", "CONSISTENCY", "SET", fmt.Sprintf(`{"db":%d,"mode":%q}`, workload.StrictDB, admin.ModeStrict))
			return err
		})
	}
	if err == nil {
		epoch, err = epoch+1, nemesis.Sow(ctx, c)
	}
	return epoch, err
}

func torment(ctx context.Context, o options, c *cluster.Cluster, recorder *history.Recorder) error {
	var keeper *copies.Keeper
	if slices.ContainsFunc(o.workloads, func(w workload.Workload) bool { return w.Name == workload.Copies }) {
		var err error
		keeper, err = copies.Start(ctx, c, recorder)
		if err != nil {
			return err
		}
	}
	load := workload.Start(ctx, c, recorder, o.workloads, o.seed)
	schedule := nemesis.Schedule{
		Cluster: c, Recorder: recorder, Nemeses: o.nemeses, Seed: o.seed, Duration: o.duration,
		Settled: func(f history.Fault) {
			fmt.Printf("%7.1fs  %-12s  settled after %.1fs\n", f.Start.Seconds(), f.Nemesis, (f.End - f.Start).Seconds())
			load.Audit(ctx)
			if keeper != nil {
				load.Hold(func() { keeper.Check(ctx) })
			}
		},
	}
	recovered, err := schedule.Run(ctx)
	recorder.Edit(func(h *history.History) { h.Loaded = recorder.Now() })
	load.Stop()
	if recovered {
		recovered, err = schedule.Settle(ctx)
	}
	if recovered {
		load.Finish(ctx)
	}
	if recovered && keeper != nil {
		keeper.Finish(ctx)
	}
	return errors.Join(err, ctx.Err())
}
