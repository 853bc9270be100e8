package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// anonymousMemory is a process's resident memory that no file backs, on Linux.
func anonymousMemory(pid int) (mebibytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kibibytes, _ := strconv.ParseFloat(number, 64)
	return kibibytes / 1024
}

// peaks runs a command, and words its time and the most memory that it and a node took.
func peaks(cmd *exec.Cmd, node *server) (string, error) {
	began, done := time.Now(), make(chan error, 1)
	if err := cmd.Start(); err != nil {
		return "", err
	}
	go func() { done <- cmd.Wait() }()
	var ofCommand, ofNode float64
	for ; len(done) == 0; time.Sleep(50 * time.Millisecond) {
		ofCommand, ofNode = max(ofCommand, anonymousMemory(cmd.Process.Pid)), max(ofNode, anonymousMemory(node.cmd.Process.Pid))
	}
	return fmt.Sprintf("%.0f s, with at most %.0f MiB in the command and %.0f MiB in the node", time.Since(began).Seconds(), ofCommand, ofNode), <-done
}

// archive backs up and restores ten times the data set, which is far more than the cache holds.
func (b *bench) archive(ctx context.Context) error {
	keys := 10 * b.keys
	source, err := b.startSource(ctx, "--cache-size", "256MiB")
	if err != nil {
		return err
	}
	defer source.stop()
	if err := source.fill(ctx, keys); err != nil {
		return err
	}
	before := anonymousMemory(source.cmd.Process.Pid)
	backup, err := peaks(b.command(ctx, "backup", "start", "--wait", "--dest", source.backupURL(), "--url", source.url()), source)
	if err != nil {
		return err
	}
	target, err := b.startSource(ctx, "--cache-size", "256MiB")
	if err != nil {
		return err
	}
	defer target.stop()
	restore, err := peaks(b.command(ctx, "restore", "--from", source.backupURL(), "--url", target.url()), target)
	if info := target.Info(ctx, "keyspace").Val(); !strings.Contains(info, fmt.Sprintf("keys=%d,", keys)) {
		err = errors.Join(err, fmt.Errorf("after the restore: %s", info))
	}
	b.print(fmt.Sprintf("Backup and restore of %d keys, with a cache of 256 MiB; the loaded node had %.0f MiB", keys, before),
		"  backup  "+backup, "  restore "+restore, "")
	return err
}
