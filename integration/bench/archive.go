package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// use is a command's time, and the most megabytes that it and a node took meanwhile.
type use struct {
	took              time.Duration
	ofCommand, ofNode float64
}

func (u use) String() string {
	return fmt.Sprintf("%.0f s, with at most %.0f MB in the command and %.0f MB in the node", u.took.Seconds(), u.ofCommand, u.ofNode)
}

// peaks runs a command.
func peaks(cmd *exec.Cmd, node *server) (use, error) {
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return use{}, err
	}
	ofCommand, ofNode := watchMemory(cmd.Process.Pid), watchMemory(node.cmd.Process.Pid)
	defer ofCommand.stop()
	defer ofNode.stop()
	err := cmd.Wait()
	return use{time.Since(began), ofCommand.peak(), ofNode.peak()}, err
}

// archive backs up and restores ten times the data set, which is far more than the cache holds.
func (b *bench) archive(ctx context.Context) error {
	keys, start := 10*b.keys, b.source("--cache-size", "256MiB")
	source, err := start(ctx)
	defer source.stop()
	if err != nil {
		return err
	}
	if err := source[0].fill(ctx, keys); err != nil {
		return err
	}
	before := source[0].memory()
	backup, err := peaks(b.command(ctx, "backup", "start", "--wait", "--dest", source[0].backupURL(), "--url", source[0].url()), source[0])
	if err != nil {
		return err
	}
	target, err := start(ctx)
	defer target.stop()
	if err != nil {
		return err
	}
	restore, err := peaks(b.command(ctx, "restore", "--from", source[0].backupURL(), "--url", target[0].url()), target[0])
	if got := target[0].DBSize(ctx).Val(); got != int64(keys) {
		err = errors.Join(err, fmt.Errorf("the restore left %d keys", got))
	}
	b.print(fmt.Sprintf("Backup and restore of %d keys, with a cache of 256 MiB; the loaded node had %.0f MB", keys, before),
		"  backup  "+backup.String(), "  restore "+restore.String(), "")
	return err
}
