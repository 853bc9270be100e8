package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
)

const (
	backupPoll = 100 * time.Millisecond
	// noticeEvery keeps a long stall from filling the log of a nightly job.
	noticeEvery = 30 * time.Second
)

// awaitBackup shows a backup once it has got where it is going, and fails if it ends otherwise.
func (p Process) awaitBackup(c *cli.Context, member *client, b admin.Backup) error {
	ctx := c.Context
	if c.IsSet("timeout") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, member.timeout)
		defer cancel()
	}
	b, err := p.watchBackup(ctx, member, b)
	if err != nil {
		return err
	}
	if err := show(c, b, printBackup); err != nil || b.Ended == nil {
		return err
	}
	if b.State == "completed" {
		return checkWhole(c, b.Missing)
	}
	return fmt.Errorf("the backup %q ended as %s%s", b.Tag, b.State, either(b.LastError == "", "", ": "+b.LastError))
}

func partialBackupFlag() cli.Flag {
	return switchFlag("partial", "succeed although the backup may lack the writes of a member that is down")
}

// checkWhole fails a command whose backup goes without some members, unless --partial accepts that.
func checkWhole(c *cli.Context, missing []string) error {
	if len(missing) == 0 || c.Bool("partial") {
		return nil
	}
	return fmt.Errorf("the backup is kept, but may lack writes made on %s, which did not answer; "+
		"take another once every member is up, or pass --partial to accept such a backup", strings.Join(missing, ", "))
}

func (p Process) watchBackup(ctx context.Context, member *client, b admin.Backup) (admin.Backup, error) {
	bar := p.progress()
	defer bar.clear()
	var noticed time.Time
	for heard := time.Now(); b.Ended == nil && (!b.Continuous || b.Draining || !b.Restorable); {
		obstacle := cmp.Or(b.LastError, either(b.State == "paused", "the backup is paused; `sluice backup resume` goes on with it", ""))
		if obstacle != "" && time.Since(noticed) > noticeEvery {
			bar.clear()
			printf(p.Stderr, "Still waiting: %s\n", obstacle)
			noticed = time.Now()
		}
		if b.Snapshotting {
			bar.show("taking a snapshot", b.SnapshotBytes, 0, true)
		} else {
			bar.show("storing writes", b.StoredBytes, 0, true)
		}
		if !concurrent.Sleep(ctx, backupPoll) {
			return b, fmt.Errorf("stopped waiting for the backup %q, which is %s and goes on without this command%s", b.Tag, b.State, either(obstacle == "", "", ": "+obstacle))
		}
		now, err := operate[admin.Backup](ctx, member, "BACKUP", "STATUS", admin.BackupTag{Tag: b.Tag, Run: b.Run})
		switch {
		case err == nil:
			b, heard = now, time.Now()
		case ctx.Err() == nil && (waitingCannotHelp(err) || time.Since(heard) > member.timeout): // it may be restarting
			return b, err
		}
	}
	return b, nil
}
