package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/cli/internal/importer"
	"github.com/sluicedb/sluice/node/admin/words"
)

func (p Process) importCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:  "import",
		usage: "copy the keys of a live Redis into a cluster",
		description: "It copies strings, hashes, sets and sorted sets with their expiry, each into the database of the same\n" +
			"number, and fails if it has to skip any. The source is only read. It is safe to run again.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "from", Usage: "`URL` of the Redis; end it with /N to copy only that database"},
			&cli.StringFlag{Name: "from-password-file", Usage: "`FILE` whose first line is its password"},
			&cli.StringFlag{Name: "from-tls-ca-file", Usage: "PEM `FILE` with the certificates to trust for it"},
			&cli.StringFlag{Name: "match", Usage: "copy only the keys that match `PATTERN`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "read everything, and write nothing", DisableDefaultText: true},
			&cli.BoolFlag{Name: "partial", Usage: "succeed although some keys are skipped", DisableDefaultText: true},
			yesFlag(false),
		},
		timeout: time.Minute,
		run:     p.runImport,
	})
}

func (p Process) runImport(c *cli.Context, member *client) error {
	source, only, err := readImportSource(c, member.timeout)
	if err != nil {
		return err
	}
	if member.db != "" && member.db != "0" && member.db != source.db {
		return usagef(c, "each key goes into the database of the same number as in the source; take the /%s off --url", member.db)
	}
	bar := p.progress()
	defer bar.clear()
	job := importer.Import{
		From: source.database, To: member.database, Match: c.String("match"), DryRun: c.Bool("dry-run"),
		Functions: only < 0 && c.String("match") == "",
		Progress:  func(done, total int64) { bar.show("copying keys", done, total, false) },
	}
	from, err := source.info(c.Context)
	if err != nil {
		return sourceFailure(source, err)
	}
	to, err := member.info(c.Context)
	if err != nil {
		return member.explain(err)
	}
	cluster := to["Sluice"]["cluster_id"]
	switch {
	case to["Sluice"] == nil:
		return fmt.Errorf("%s is not a Sluice node; --from names the Redis, and --url the node to copy into", member.addr)
	case from["Sluice"] != nil && from["Sluice"]["cluster_id"] == cluster:
		return errors.New("--from and --url name the same cluster, so nothing was done")
	case from["Cluster"]["cluster_enabled"] == "1":
		printf(p.Stderr, "%s is one shard of a Redis Cluster. Import from each of its primaries in turn.\n", source.addr)
	}
	job.DBs = importer.Databases(from["Keyspace"])
	if only >= 0 {
		job.DBs = map[int]int64{only: job.DBs[only]}
	}
	if err := p.confirmImport(c, job, importer.Databases(to["Keyspace"])); err != nil {
		return err
	}
	ctx, stop := interruptible(c.Context, member)
	defer stop()
	result, err := job.Run(ctx)
	bar.clear()
	if err != nil {
		if errors.As(err, new(importer.SourceError)) {
			err = sourceFailure(source, err)
		} else {
			err = member.explain(err)
		}
		return fmt.Errorf("%w\nThe import stopped after %s, and a large one may be incomplete; run the same command again once the cause is gone", causeOf(ctx, err), words.Count(result.Keys, "key"))
	}
	if _, err := member.call(c.Context, "SYSTEM", "SYNC"); err != nil && !job.DryRun {
		printf(p.Stderr, "Not every member has the keys yet, and each gets them when it can: %v\n", err)
	}
	if err := show(c, result, describeImport); err != nil || result.Skipped == 0 || c.Bool("partial") {
		return err
	}
	return fmt.Errorf("%s cannot be copied; pass --partial to accept that, or choose other keys with --match", words.Count(result.Skipped, "key"))
}

// readImportSource also returns the one database to copy, or -1.
func readImportSource(c *cli.Context, timeout time.Duration) (source clientSettings, only int, err error) {
	if !c.IsSet("from") {
		return source, 0, usagef(c, "name the Redis to copy with --from redis://HOST:PORT")
	}
	if c.IsSet("match") && c.String("match") == "" {
		return source, 0, usagef(c, "--match needs a pattern, such as 'user:*'")
	}
	source.target, err = parseURL(c.String("from"))
	if err != nil {
		return source, 0, usagef(c, "--from %v; it may end in /N, the number of one database", err)
	}
	u, _ := url.Parse(strings.TrimSpace(c.String("from"))) // parseURL has checked it
	only, source.timeout = -1, timeout
	if source.db != "" {
		only, err = strconv.Atoi(source.db)
		if err != nil {
			return source, 0, usagef(c, "--from may end in the number of one database, as in redis://HOST:PORT/2")
		}
	}
	if _, named := u.User.Password(); !named && c.IsSet("from-password-file") { // a Redis has users of any name
		source.user, source.password = u.User.Username(), ""
	}
	source.password, err = readPassword(c, "from-password-file", source.password)
	if err != nil {
		return source, 0, err
	}
	source.ca, err = readCA(c, "from-tls-ca-file", source.tls)
	return source, only, err
}

func sourceFailure(source clientSettings, err error) error {
	hint := "check --from, and write " + either(source.tls, "redis:// if it has no TLS", "rediss:// if it has TLS")
	switch {
	case redis.HasErrorPrefix(err, "WRONGPASS"):
		hint = "check the user and the password"
	case redis.HasErrorPrefix(err, "DB index"):
		hint = "check the number at the end of --from"
	case redis.HasErrorPrefix(err, "NOAUTH"):
		hint = "give its password with --from-password-file"
	case redis.HasErrorPrefix(err, "NOPERM"):
		hint = "its user needs INFO, SELECT and the commands that read"
	}
	return fmt.Errorf("the source %s: %s; %s", source.addr, strings.TrimSuffix(err.Error(), "."), hint)
}

// confirmImport asks only if there are keys that could be replaced.
func (p Process) confirmImport(c *cli.Context, job importer.Import, held map[int]int64) error {
	var exposed int64
	for db := range job.DBs {
		exposed += held[db]
	}
	if exposed == 0 || job.DryRun {
		return nil
	}
	return p.confirm(c, func(w io.Writer) error {
		printf(w, "The databases to copy into already hold %s. This replaces those that the source has too, and leaves the others.\n", words.Count(exposed, "key"))
		return nil
	})
}

func describeImport(w io.Writer, r importer.Result) {
	const shown = 20
	printf(w, "%s %s", either(r.DryRun, "Would import", "Imported"), words.Count(r.Keys, "key"))
	for i, kind := range slices.Sorted(maps.Keys(r.ByType)) {
		printf(w, "%s%d %s", either(i == 0, ": ", ", "), r.ByType[kind], kind)
	}
	printf(w, "%s.\n", either(r.Expiring > 0, fmt.Sprintf("; %d with an expiry", r.Expiring), ""))
	if r.Libraries > 0 {
		printf(w, "With them %s %d %s of functions.\n", either(r.DryRun, "would come", "came"), r.Libraries, either(r.Libraries == 1, "library", "libraries"))
	} else if r.LibrariesHidden {
		printf(w, "Functions were not copied, if there are any: the source does not let this user run FUNCTION LIST.\n")
	}
	if r.Vanished > 0 {
		printf(w, "%s went from the source meanwhile.\n", words.Count(r.Vanished, "key"))
	}
	if r.Skipped == 0 {
		return
	}
	printf(w, "\nSkipped %s:\n", words.Count(r.Skipped, "key"))
	for _, reason := range slices.Sorted(maps.Keys(r.SkippedByReason)) {
		printf(w, "  %s, because %s\n", words.Count(r.SkippedByReason[reason], "key"), reason)
	}
	var rows [][]string
	for _, k := range r.SkippedKeys[:min(shown, len(r.SkippedKeys))] {
		rows = append(rows, []string{strconv.Itoa(k.DB), k.Key, k.Reason})
	}
	printSection(w, []string{"DB", "KEY", "REASON"}, rows)
	if r.Skipped > shown {
		printf(w, "and %d more; --json lists up to %d, and with --dry-run nothing is copied again.\n", r.Skipped-shown, importer.MaxListed)
	}
}
