// Package copies keeps a continuous backup and a DR standby of the cluster under
// test, and compares them with it. It may import cluster and history.
package copies

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// The backup is a folder, so it is pinned to one node. The standby is told of one
// other, and must find the rest.
const (
	backupNode history.Node = 0
	sourceNode history.Node = 1
)

// Keeper owns the two copies. One goroutine at a time uses it.
type Keeper struct {
	cluster  *cluster.Cluster
	recorder *history.Recorder

	began  time.Duration // of the current copies
	dest   string
	starts int
	moment string // a time that the backup restored, and
	then   dump   // what the cluster held at it
}

// Start starts the two extra nodes and both copies.
func Start(ctx context.Context, c *cluster.Cluster, recorder *history.Recorder) (*Keeper, error) {
	k := &Keeper{cluster: c, recorder: recorder}
	for _, n := range []history.Node{history.Standby, history.Scratch} {
		if err := c.Start(n); err != nil {
			return nil, err
		}
		if err := cluster.Await(ctx, cluster.Patience, func() error { return c.Serving(ctx, n) }); err != nil {
			return nil, err
		}
	}
	return k, k.begin(ctx)
}

func (k *Keeper) begin(ctx context.Context) error {
	k.starts++
	k.began, k.moment = k.recorder.Now(), ""
	k.dest = "file://" + filepath.Join(k.cluster.Local.BackupRoot(), fmt.Sprint(k.starts))
	return errors.Join(
		k.cluster.CLI(ctx, backupNode, nil, "backup", "start", "--dest", k.dest, "--continuous", "--snapshot-interval", "20s", "--wait"),
		k.cluster.CLI(ctx, history.Standby, nil, "dr", "start", "--flush", "--wait",
			"--source", k.cluster.Local.URL(sourceNode), "--source-password-file", k.cluster.Local.PasswordFile()))
}

func (k *Keeper) state(ctx context.Context, kind string) (string, error) {
	var status struct{ State string }
	n := map[string]history.Node{"backup": backupNode, "dr": history.Standby}[kind]
	err := k.cluster.CLI(ctx, n, &status, kind, "status")
	return status.State, err
}

// Check comes while no client writes. It judges the copies by what has been done
// since they began, and starts them again if that has ended them.
func (k *Keeper) Check(ctx context.Context) {
	h := k.recorder.History()
	since := func(e history.Event) bool { return e.End > k.began }
	switch {
	case slices.ContainsFunc(h.Resets, since):
		k.expect(ctx, "the end of both copies after a reset", func() error { return k.ended(ctx) })
		k.comparePast(ctx)
	case slices.ContainsFunc(h.Wipes, since): // a copy may hold writes that the cluster has lost
		k.comparePast(ctx)
	case slices.ContainsFunc(h.Outages, func(e history.Event) bool { return since(e) && e.Node == backupNode && e.What == history.Removed }):
		k.comparePast(ctx)
		k.compareStandby(ctx, "the standby")
	default:
		k.comparePast(ctx)
		k.compareBackup(ctx)
		k.compareStandby(ctx, "the standby")
		return
	}
	k.expect(ctx, "a new start of both copies", func() error {
		// Either may have ended already, and a start says so if one has not.
		_ = k.cluster.CLI(ctx, backupNode, nil, "backup", "abort")
		_ = k.cluster.CLI(ctx, history.Standby, nil, "dr", "abort")
		return k.begin(ctx)
	})
}

func (k *Keeper) ended(ctx context.Context) error {
	var list struct{ Streams []struct{ ID string } }
	backup, backupErr := k.state(ctx, "backup")
	dr, drErr := k.state(ctx, "dr")
	err := errors.Join(backupErr, drErr, k.cluster.CLI(ctx, sourceNode, &list, "node", "admin", "streams"))
	if err == nil && (backup != "aborted_by_reset" || dr != "aborted_source_stream_ended" || len(list.Streams) > 0) {
		err = fmt.Errorf("the backup is %s, DR is %s, and %d streams are left", backup, dr, len(list.Streams))
	}
	return err
}

// Finish ends the backup and promotes the standby. Once each command has
// returned, its copy must be exact, with no waiting.
func (k *Keeper) Finish(ctx context.Context) {
	want, err := k.source(ctx)
	k.record(k.recorder.Now(), "the discontinued backup", len(want), errors.Join(err,
		k.cluster.CLI(ctx, backupNode, nil, "backup", "discontinue"),
		k.cluster.CLI(ctx, history.Scratch, nil, "restore", "--flush", "--from", k.dest),
		k.matches(ctx, history.Scratch, want)))
	err = errors.Join(k.cluster.CLI(ctx, history.Standby, nil, "dr", "switch"), k.matches(ctx, history.Standby, want))
	_, writeErr := k.cluster.Call(ctx, history.Standby, "GCOUNT", "INC", "promoted", "1")
	k.record(k.recorder.Now(), "the promoted standby", len(want), errors.Join(err, writeErr))
	k.compareStandby(ctx, "the old source, following the promoted standby")
}

// expect gives the product a long time to make check pass.
func (k *Keeper) expect(ctx context.Context, what string, check func() error) {
	start := k.recorder.Now()
	k.record(start, what, 0, cluster.Await(ctx, cluster.Patience, check))
}

func (k *Keeper) record(start time.Duration, what string, keys int, err error) {
	check := history.Copy{Span: k.recorder.Since(start), What: what, Keys: keys}
	if err != nil {
		check.Fault = err.Error()
	}
	k.recorder.Edit(func(h *history.History) { h.Copies = append(h.Copies, check) })
}
