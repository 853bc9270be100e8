package main

import (
	"context"
	"errors"

	"github.com/sluicedb/sluice/integration/faults/internal/build"
	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/nemesis"
	"github.com/sluicedb/sluice/integration/faults/internal/network"
)

// site is the nodes of one run, before they are started.
type site struct {
	*cluster.Cluster
	network string // its description
	reach   nemesis.Reach
	limit   string // why the reach is no greater
	close   func() error
}

type crashReport func(n history.Node, how string)

func labSite(ctx context.Context, o options, scratch string, crashed crashReport) (site, error) {
	if o.overlay != "" {
		return site{}, errors.New("--overlay needs a build, and a lab runs the binary that it was provisioned with")
	}
	c, err := cluster.OfLab(ctx, cluster.LabConfig{Scripts: "integration/lab", Scratch: scratch, LogDir: o.out, Crashed: crashed})
	if err != nil {
		return site{}, err
	}
	return site{Cluster: c, network: "the lab's, and nftables", reach: nemesis.Machines, limit: "the lab's nodes keep their settings", close: c.Close}, nil
}

func localSite(ctx context.Context, o options, scratch string, crashed crashReport) (site, error) {
	binary, err := build.Sluice(ctx, scratch, o.overlay)
	if err != nil {
		return site{}, err
	}
	net, kind, err := network.Open()
	if err != nil {
		return site{}, err
	}
	c, err := cluster.OfProcesses(cluster.Config{Binary: binary.Path, Scratch: scratch, LogDir: o.out, Network: net, Crashed: crashed})
	if err != nil {
		return site{}, errors.Join(err, net.Close())
	}
	s := site{Cluster: c, network: kind, reach: nemesis.Patched, close: func() error { return errors.Join(c.Close(), net.Close()) }}
	if binary.Unpatched != "" {
		s.reach, s.limit = nemesis.Processes, binary.Unpatched
	}
	return s, nil
}
