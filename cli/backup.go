package cli

import (
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

const backupTimeout = 30 * time.Second

func (p Process) backupCommand() *cli.Command {
	commands := []*cli.Command{
		p.backupStartCommand(), p.backupStatusCommand(),
		p.onBackup("wait", "wait until a backup is completed, or a continuous one is restorable",
			"It fails if the backup ends in any other way. There is no limit unless --timeout is given.",
			p.backupStep("STATUS", true), partialBackupFlag()),
		p.onBackup("pause", "stop writing a backup's files for a while",
			"Every member keeps the log that the backup has yet to store. If that passes --max-retained, the backup ends.",
			p.backupStep("PAUSE", false)),
		p.onBackup("resume", "go on with a paused backup, from where it stopped", "", p.backupStep("RESUME", false)),
		p.onBackup("discontinue", "store every write made so far, and then complete a backup",
			"It waits for that, with no limit unless --timeout is given. A paused backup is resumed first.",
			p.namingOthers(p.backupStep("DISCONTINUE", true)), partialBackupFlag()),
		p.onBackup("abort", "end a backup at once, and keep the files it has written",
			"Writes that it has yet to store are left out; `sluice backup discontinue` stores them first.",
			p.namingOthers(p.abortBackup), yesFlag(false)),
	}
	return &cli.Command{Name: "backup", Usage: "make, watch and look after backups", Subcommands: append(commands, p.archiveCommands()...)}
}

// onBackup is a command about one backup tag.
func (p Process) onBackup(name, usage, description string, run func(*cli.Context, *client) error, flags ...cli.Flag) *cli.Command {
	tag := &cli.StringFlag{Name: "tag", Aliases: []string{"t"}, Usage: "`NAME` of the backup", Value: "default"}
	return p.remote(remoteCommand{
		name: name, usage: usage, description: description,
		flags: append([]cli.Flag{tag}, flags...), admin: true, timeout: backupTimeout, run: run,
	})
}

// backupStep runs one operation on the tag, waits for the backup if asked to, and shows it.
func (p Process) backupStep(operation string, wait bool) func(*cli.Context, *client) error {
	return func(c *cli.Context, member *client) error {
		b, err := operate[admin.Backup](c.Context, member, "BACKUP", operation, admin.BackupTag{Tag: c.String("tag")})
		if err != nil {
			return err
		}
		if wait {
			return p.awaitBackup(c, member, b)
		}
		return show(c, b, printBackup)
	}
}

// namingOthers follows a command that ends a backup. Whoever gave no --tag may have meant another one.
func (p Process) namingOthers(end func(*cli.Context, *client) error) func(*cli.Context, *client) error {
	return func(c *cli.Context, member *client) error {
		err := end(c, member)
		if err != nil || c.IsSet("tag") {
			return err
		}
		all, _ := report[admin.Backups](c.Context, member, "BACKUP", "LIST") // the command itself has succeeded
		for _, b := range all.Backups {
			if b.Ended == nil && b.Tag != c.String("tag") {
				printf(p.Stderr, "Note: the backup %q goes on; to end that one, add --tag %s\n", b.Tag, words.Shell(b.Tag))
			}
		}
		return nil
	}
}

func (p Process) abortBackup(c *cli.Context, member *client) error {
	request := admin.BackupTag{Tag: c.String("tag")}
	err := p.confirm(c, func(w io.Writer) error {
		b, err := operate[admin.Backup](c.Context, member, "BACKUP", "STATUS", request)
		if err != nil {
			return err
		}
		request.Run = b.Run // the answer is about this backup, and not one started while we ask
		printBackup(w, b)
		printf(w, "\nThis ends the backup for good. Its files stay, but writes that it has yet to store are left out.\n"+
			"`sluice backup discontinue` stores them first.\n")
		return nil
	})
	if err != nil {
		return err
	}
	b, err := operate[admin.Backup](c.Context, member, "BACKUP", "ABORT", request)
	if err != nil {
		return err
	}
	return show(c, b, printBackup)
}
