package cli

import (
	"errors"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

func (p Process) backupStartCommand() *cli.Command {
	var request admin.StartBackup
	var wait bool
	var keep time.Duration
	every := 24 * time.Hour
	settings := []setting{
		{"dest", "d", text(&request.Dest), "`URL` to write to: file:///PATH under the node's --backup-root, or s3://BUCKET/PREFIX[?endpoint=URL&region=NAME]"},
		{"continuous", "", onOff(&request.Continuous), "go on storing every write, so that any moment can be restored"},
		{"snapshot-interval", "", duration(&every), "`TIME` between the snapshots of a continuous backup"},
		{"keep", "", retention(&keep), "remove a continuous backup's old files, but keep every moment of the last `TIME`, such as 30d (default: remove none)"},
		{"max-retained", "", size(&request.MaxRetainedBytes), "`SIZE` of log that a member may keep for the backup before that is ended (default: 4GiB, or 256MiB if a member has no disk)"},
		{"wait", "w", onOff(&wait), "then do as sluice backup wait does"},
	}
	flags := append(recipientFlags(), partialBackupFlag())
	for _, s := range settings {
		flags = append(flags, s.flag("", false))
	}
	run := func(c *cli.Context, member *client) error {
		for _, s := range settings {
			if err := s.fromFlag(c); err != nil {
				return err
			}
		}
		switch {
		case request.Dest == "":
			return usagef(c, "say where the files go with --dest URL")
		case every == 0:
			return usagef(c, "--snapshot-interval must be above zero")
		case c.IsSet("max-retained") && request.MaxRetainedBytes == 0:
			return usagef(c, "--max-retained must be above zero; every stream has a cap")
		case request.Continuous:
			request.SnapshotIntervalSeconds = every.Seconds()
			request.KeepSeconds = keep.Seconds()
		case c.IsSet("keep"):
			return usagef(c, "--keep needs --continuous; to remove old one-shot backups, run `sluice backup expire`")
		case c.IsSet("snapshot-interval"):
			return usagef(c, "--snapshot-interval needs --continuous; without it there is one snapshot")
		}
		keys, err := recipients(c)
		if err != nil {
			return err
		}
		request.Tag, request.Recipients = c.String("tag"), keys
		return p.startBackup(c, member, request, wait)
	}
	return p.onBackup("start", "back up the cluster, once or continuously",
		"The node named by --url tests the destination, and then does the work. A folder is on that node's machine,\n"+
			"and S3 is reached with that node's keys or role. A tag that has ended and a used destination can be used again.",
		run, flags...)
}

func (p Process) startBackup(c *cli.Context, member *client, request admin.StartBackup, wait bool) error {
	if err := checkUnderstood(c, member, request); err != nil {
		return err
	}
	b, err := operate[admin.Backup](c.Context, member, "BACKUP", "START", request)
	if refusal := new(admin.Error); errors.As(err, &refusal) && refusal.Code == admin.Unconfirmed {
		refusal.Message += "; `sluice backup status` shows whether it started"
	}
	if err != nil {
		return err
	}
	if wait {
		return p.awaitBackup(c, member, b)
	}
	err = show(c, b, func(w io.Writer, b admin.Backup) {
		printBackup(w, b)
		printf(w, "\n`sluice backup wait --tag %s` returns when it can be restored.\n", words.Shell(b.Tag))
	})
	if err != nil || request.Continuous {
		return err
	}
	// Nobody may come to look at how it ends, so say now if it will go without a member.
	status, err := member.status(c.Context)
	if err != nil {
		return err
	}
	var down []string
	for _, m := range status.Members {
		if !m.Reachable {
			down = append(down, m.Name)
		}
	}
	return checkWhole(c, down)
}

// checkUnderstood keeps a request from a node of release 0.1, which reports no level. It would
// pass over the fields that it does not know, and store in the open what was to be encrypted.
func checkUnderstood(c *cli.Context, member *client, request admin.StartBackup) error {
	if len(request.Recipients) == 0 && request.KeepSeconds == 0 {
		return nil
	}
	status, err := member.status(c.Context)
	if err == nil && status.Level == 0 {
		return errors.New("encryption and --keep need cluster level 2, and the node runs a release from before that, so no backup was started; upgrade every member first")
	}
	return err
}
