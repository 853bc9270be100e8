package node

import (
	"encoding/json"
	"math"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/health"
)

const (
	defaultSyncMs = 5000

	// These go into Raft entries and log lines.
	maxRequestID = 64
	maxName      = 1024
)

// system is the handlers of the commands that work on the node or its cluster. A reset runs
// to its end whether or not its client stays, and only a mere wait ends with the client.
type system struct{ n *Node }

// report replies with result as JSON, unless there is an error.
func report[T any](c *engine.Context, result T, err error) error {
	if err != nil {
		return err
	}
	text, err := json.Marshal(result)
	c.Out.Bulk(text)
	return err
}

// parseWait reads `numreplicas ms`.
func parseWait(args [][]byte) (replicas int, ms int64, err error) {
	n, replicasOK := crdt.ParseInt(args[0])
	ms, msOK := crdt.ParseInt(args[1])
	switch {
	case !replicasOK:
		err = engine.ErrNotInteger
	case !msOK:
		err = engine.Failf("timeout is not an integer or out of range")
	case ms < 0:
		err = engine.Failf("timeout is negative")
	}
	return int(min(max(n, 0), math.MaxInt32)), ms, err
}

func (s system) wait(c *engine.Context, args [][]byte) error {
	replicas, ms, err := parseWait(args)
	if err != nil {
		return err
	}
	ctx, stop := c.Await(ms)
	defer stop()
	c.Out.Int(int64(s.n.replicas.Wait(ctx, c.Session.Written(), replicas, false)))
	return nil
}

// waitAOF syncs the log at once, where Redis waits for its next sync.
func (s system) waitAOF(c *engine.Context, args [][]byte) error {
	wantLocal, ok := crdt.ParseInt(args[0])
	if !ok {
		return engine.ErrNotInteger
	} else if wantLocal != 0 && wantLocal != 1 {
		return engine.Failf("value is out of range, value must between 0 and 1")
	}
	replicas, ms, err := parseWait(args[1:])
	if err != nil {
		return err
	}
	var local int64
	if s.n.config.DiskDir != "" {
		local, err = 1, s.n.store.DB().Sync()
	} else if wantLocal == 1 {
		err = engine.Failf("WAITAOF cannot be used when numlocal is set but appendonly is disabled. Start the node with --disk-dir.")
	}
	if err != nil {
		return err
	}
	ctx, stop := c.Await(ms)
	defer stop()
	c.Out.Array(2)
	c.Out.Int(local)
	c.Out.Int(int64(s.n.replicas.Wait(ctx, c.Session.Written(), replicas, true)))
	return nil
}

func (s system) sync(c *engine.Context, args [][]byte) error {
	ms, err := engine.OptionalNumber("ms", args, defaultSyncMs)
	if err != nil {
		return err
	}
	ctx, stop := c.Await(int64(ms))
	defer stop()
	return c.OK(s.n.Sync(ctx))
}

func (s system) getLog(c *engine.Context, args [][]byte) error {
	count, err := engine.OptionalNumber("count", args, -1)
	if err != nil {
		return err
	}
	lines := s.n.systemLog(c.Lifetime, count)
	c.Out.Array(len(lines))
	for _, line := range lines {
		c.Out.Array(2)
		c.Out.BulkString(line.Text)
		c.Out.Int(line.UnixMs)
	}
	return nil
}

func (s system) status(c *engine.Context, _ [][]byte) error {
	return report(c, s.n.status(c.Lifetime), nil)
}

func (s system) forget(c *engine.Context, _ [][]byte) error {
	n, by := s.n, c.Caller.Identity()
	if !n.config.AllowForget {
		refusal := admin.Errorf(admin.NotAllowed, "%s runs without --allow-forget; restart it with that flag, or send it SIGUSR2", n.cluster.Address().Name)
		return n.refused("forget", by, n.resets.count(resetForget, refusal))
	}
	return c.OK(n.forget(c.Lifetime, by))
}

func (s system) remove(c *engine.Context, args [][]byte) error {
	if len(args[0]) > maxName {
		return engine.Failf("no member is named '%s'", engine.Excerpt(args[0]))
	}
	return c.OK(s.n.cluster.Remove(c.Lifetime, c.Caller.Identity(), string(args[0])))
}

func (s system) recover(c *engine.Context, _ [][]byte) error {
	result, err := s.n.cluster.Recover(c.Lifetime, c.Caller.Identity())
	return report(c, result, err)
}

func (s system) verify(c *engine.Context, _ [][]byte) error {
	ctx, stop := c.Await(0)
	defer stop()
	result, err := s.n.replicas.Verify(ctx)
	if problem, split := health.Split(s.n.status(ctx).Problems); split {
		return engine.Failf("the nodes are split between two clusters, so not all replicas can be compared: %s", problem)
	}
	return report(c, result, err)
}

func (s system) history(c *engine.Context, _ [][]byte) error {
	result, err := s.n.cluster.History(c.Lifetime)
	return report(c, result, err)
}
