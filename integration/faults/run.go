package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/copies"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/nemesis"
	"github.com/sluicedb/sluice/integration/faults/internal/workload"
	"github.com/sluicedb/sluice/node/admin"
)

// run sets the cluster up, tests it, and takes everything down again. Once the test has begun
// there is a history, error or not. It takes out of o what cannot be done to these nodes.
func run(ctx context.Context, o *options) (_ *history.History, err error) {
	scratch, err := os.MkdirTemp("", "sluice-faults-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	var recorder atomic.Pointer[history.Recorder] // replaced when the load starts, to start its clock
	recorder.Store(history.NewRecorder())
	open := localSite
	if o.lab {
		open = labSite
	}
	s, err := open(ctx, *o, scratch, func(n history.Node, how string) { recorder.Load().Incident(n, how) })
	if err != nil {
		return nil, err
	}
	remark, err := o.within(s.reach, s.limit)
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	settings := []string{"network: " + s.network, fmt.Sprintf("options: --seed %d --duration %v --workload %s --nemesis %s",
		o.seed, o.duration, names(o.workloads, workloadName), names(o.nemeses, nemesisName))}
	if remark != "" {
		settings = append(settings, remark)
	}
	fmt.Println(strings.Join(settings, "\n"))

	sownIn, err := found(ctx, s.Cluster)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the cluster did not form; see the logs in %s: %w", o.out, err), s.close())
	}
	recorder.Store(history.NewRecorder())
	err = torment(ctx, *o, s.Cluster, recorder.Load(), sownIn)
	transfers := s.Logged("applied a state transfer")
	err = errors.Join(err, s.close())

	h := recorder.Load().History()
	if o.lab {
		clocks := fmt.Sprintf("clocks: up to %v from this machine's, which the expiry checker allows", h.ClockError.Round(time.Millisecond))
		fmt.Println(clocks)
		settings = append(settings, clocks)
	}
	h.HideMerges()
	h.FirstEpoch, h.Settings, h.Transfers = sownIn+1, settings, transfers
	return h, err
}

// found starts the nodes, and returns the epoch of the seed. They all serve in the next one.
func found(ctx context.Context, c *cluster.Cluster) (sownIn uint64, err error) {
	for _, n := range history.All() {
		err = errors.Join(err, c.Start(n))
	}
	for _, n := range history.All() {
		if err == nil {
			err = cluster.Await(ctx, cluster.Patience, func() error {
				_, err := c.Whole(ctx, n)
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
	if err != nil {
		return 0, err
	}
	return nemesis.Sow(ctx, c)
}

func torment(ctx context.Context, o options, c *cluster.Cluster, recorder *history.Recorder, sownIn uint64) error {
	var keeper *copies.Keeper
	if slices.ContainsFunc(o.workloads, func(w workload.Workload) bool { return w.Name == workload.Copies }) {
		var err error
		keeper, err = copies.Start(ctx, c, recorder)
		if err != nil {
			return err
		}
	}
	if err := noteClocks(ctx, o, c, recorder); err != nil {
		return err
	}
	load := workload.Start(ctx, c, recorder, o.workloads, o.seed)
	schedule := nemesis.Schedule{
		Cluster: c, Recorder: recorder, Nemeses: o.nemeses, Seed: o.seed, SownIn: sownIn, Duration: o.duration,
		Settled: func(f history.Fault) {
			fmt.Printf("%7.1fs  %-13s  settled after %.1fs\n", f.Start.Seconds(), f.Nemesis, (f.End - f.Start).Seconds())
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
		err = errors.Join(err, noteClocks(ctx, o, c, recorder)) // they may have drifted
	}
	if recovered && keeper != nil {
		keeper.Finish(ctx)
	}
	return errors.Join(err, ctx.Err())
}

// noteClocks records how wrong the clocks of a lab's machines are. Local processes use the rig's own.
func noteClocks(ctx context.Context, o options, c *cluster.Cluster, recorder *history.Recorder) error {
	if !o.lab {
		return nil
	}
	bound, err := c.ClockError(ctx)
	recorder.Edit(func(h *history.History) { h.ClockError = max(h.ClockError, bound) })
	return err
}
