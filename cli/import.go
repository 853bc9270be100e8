package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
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
		usage: "copy the keys of Redis or Valkey into a cluster, from a live server or an RDB file",
		description: "It copies every type with its expiry, each key into the database of the same number, and fails if it has\n" +
			"to skip any. The source is only read. With --follow it copies as a replica does, and goes on with the source's\n" +
			"writes. To cut over, stop the source's writers, press Ctrl-C, and wait for the command to end.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "from", Usage: "`SOURCE`: an RDB file, or a server's URL, which may end in /N to copy only that database"},
			&cli.StringFlag{Name: "from-password-file", Usage: "`FILE` whose first line is its password"},
			&cli.StringFlag{Name: "from-tls-ca-file", Usage: "PEM `FILE` with the certificates to trust for it"},
			&cli.StringFlag{Name: "match", Usage: "copy only the keys that match `PATTERN`"},
			switchFlag("follow", "take a consistent copy, and follow the source's writes until the cut-over"),
			switchFlag("empty-first", "with --follow, first delete the keys and functions that the cluster holds"),
			switchFlag("dry-run", "read everything, and write nothing"),
			switchFlag("partial", "succeed although some keys are skipped or evicted"),
			yesFlag(false),
		},
		timeout: time.Minute,
		run:     p.runImport,
	})
}

// importRun is one run of the command.
type importRun struct {
	Process
	c      *cli.Context
	member *client
	job    importer.Import
	bar    *progress

	evictions evictionWatch
}

func (p Process) runImport(c *cli.Context, member *client) error {
	if err := checkImportFlags(c); err != nil {
		return err
	}
	run := &importRun{Process: p, c: c, member: member, bar: p.progress()}
	defer run.bar.clear()
	run.job = importer.Import{
		To: member.database, Timeout: member.timeout, Only: -1, Match: c.String("match"),
		DryRun: c.Bool("dry-run"), Partial: c.Bool("partial"), Progress: run.bar.show,
	}
	if namesFile(c.String("from")) {
		return run.fromFile(c.String("from"))
	}
	return run.fromServer()
}

// namesFile takes anything with a scheme or a login for a URL, since its errors must not show a password.
func namesFile(from string) bool {
	if _, err := os.Stat(from); err == nil {
		return true
	}
	return !strings.ContainsAny(from, ":@")
}

func checkImportFlags(c *cli.Context) error {
	file, follow := namesFile(c.String("from")), c.Bool("follow")
	switch {
	case c.String("from") == "":
		return usagef(c, "name what to copy with --from redis://HOST:PORT or --from dump.rdb")
	case c.IsSet("match") && c.String("match") == "":
		return usagef(c, "--match needs a pattern, such as 'user:*'")
	case file && (follow || c.IsSet("from-password-file") || c.IsSet("from-tls-ca-file")):
		return usagef(c, "--follow, --from-password-file and --from-tls-ca-file need a server: --from redis://HOST:PORT")
	case follow && c.IsSet("match"):
		return usagef(c, "--follow cannot take --match, since one write can use keys that match and keys that do not")
	case follow && c.Bool("dry-run"):
		return usagef(c, "--follow cannot take --dry-run; a dry run without --follow shows what would be skipped")
	case !follow && c.Bool("empty-first"):
		return usagef(c, "--empty-first goes with --follow")
	}
	return nil
}

// destinationInfo checks --url, given the database that --from ends in, if any, and returns the node's INFO.
// Evictions count from here on.
func (r *importRun) destinationInfo(sourceDB string) (map[string]map[string]string, error) {
	if db := r.member.db; db != "" && db != "0" && db != sourceDB {
		return nil, usagef(r.c, "each key goes into the database of the same number as in the source; take the /%s off --url", db)
	}
	info, err := r.member.info(r.c.Context)
	if err != nil {
		return nil, r.member.explain(err)
	}
	if info["Sluice"] == nil {
		return nil, fmt.Errorf("%s is not a Sluice node; --from names the Redis, and --url the node to copy into", r.member.addr)
	}
	if !r.job.DryRun {
		r.evictions, err = watchEvictions(r.c.Context, r.member, info)
	}
	return info, err
}

func (r *importRun) fromServer() error {
	source, only, err := readImportSource(r.c, r.member.timeout)
	if err != nil {
		return err
	}
	to, err := r.destinationInfo(source.db)
	if err != nil {
		return err
	}
	from, err := source.info(r.c.Context)
	if err != nil {
		return sourceFailure(source, err)
	}
	r.job.From, r.job.Only, r.job.DBs = source.database, only, importer.Databases(from["Keyspace"])
	if only >= 0 {
		r.job.DBs = map[int]int64{only: r.job.DBs[only]}
	}
	switch follow, shard := r.c.Bool("follow"), from["Cluster"]["cluster_enabled"] == "1"; {
	case from["Sluice"] != nil && from["Sluice"]["cluster_id"] == to["Sluice"]["cluster_id"]:
		return errors.New("--from and --url name the same cluster, so nothing was done")
	case follow && from["Sluice"] != nil:
		return errors.New("the source is a Sluice cluster, which `sluice dr` follows; nothing was done")
	case follow && shard:
		return fmt.Errorf("%s is one shard of a Redis Cluster, which cannot be followed; stop its writers, and import each primary without --follow", source.addr)
	case follow:
		return r.follow(source, importer.Databases(to["Keyspace"]))
	case shard:
		printf(r.Stderr, "%s is one shard of a Redis Cluster. Import from each of its primaries in turn.\n", source.addr)
	}
	if err := r.confirmImport(r.c, r.job, importer.Databases(to["Keyspace"])); err != nil {
		return err
	}
	ctx, stop := interruptible(r.c.Context, r.member)
	defer stop()
	result, err := r.job.Run(ctx)
	if err != nil {
		return r.stopped(ctx, result, err, func(err error) error { return sourceFailure(source, err) })
	}
	return r.finish(result)
}

func (r *importRun) fromFile(path string) error {
	file, size, err := openRDB(path)
	if err != nil {
		return usagef(r.c, "--from: %v; name an RDB file, or a server as redis://HOST:PORT", err)
	}
	defer func() { _ = file.Close() }()
	to, err := r.destinationInfo("")
	if err != nil {
		return err
	}
	whole := io.NewSectionReader(file, 0, size)
	inFile := func(err error) error { return fmt.Errorf("cannot import %s: %w", path, err) }
	result, err := r.job.CheckFile(r.c.Context, whole)
	r.bar.clear()
	if err != nil {
		return fmt.Errorf("%w\nNothing was written", inFile(err))
	} else if r.job.DryRun {
		return r.finish(result)
	}
	if err := r.confirmImport(r.c, r.job, importer.Databases(to["Keyspace"])); err != nil {
		return err
	}
	ctx, stop := interruptible(r.c.Context, r.member)
	defer stop()
	result, err = r.job.LoadFile(ctx, whole)
	if err != nil {
		return r.stopped(ctx, result, err, inFile)
	}
	return r.finish(result)
}

// openRDB refuses a pipe, since the file is read twice.
func openRDB(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	} else if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

// stopped words the failure of a copy that has begun. inSource does that for one on the source's side.
func (r *importRun) stopped(ctx context.Context, result importer.Result, err error, inSource func(error) error) error {
	if errors.As(err, new(importer.SourceError)) {
		err = inSource(err)
	} else {
		err = r.member.explain(err)
	}
	return fmt.Errorf("%w\nThe import stopped after %s had been read. The last of them may be incomplete or missing; run the same command again once the cause is gone", causeOf(ctx, err), words.Count(result.Keys, "key"))
}

// finish waits for the other members, and reports.
func (r *importRun) finish(result importer.Result) error {
	r.bar.clear()
	if _, err := r.member.call(r.c.Context, "SYSTEM", "SYNC"); err != nil && !r.job.DryRun {
		printf(r.Stderr, "Not every member has the keys yet, and each gets them when it can: %v\n", err)
	}
	var uncounted error
	result.Evicted, uncounted = r.evictions.count(r.c.Context)
	switch err := show(r.c, result, describeImport); {
	case err != nil || r.job.Partial:
		return err
	case result.Evicted > 0:
		return r.evictions.failure(result.Evicted)
	case result.Skipped == 0:
		return uncounted
	}
	return fmt.Errorf("%s cannot be copied; pass --partial to accept that%s", words.Count(result.Skipped, "key"),
		either(r.c.Bool("follow"), ", and --empty-first to begin again", ", or choose other keys with --match"))
}

// readImportSource also returns the one database to copy, or -1.
func readImportSource(c *cli.Context, timeout time.Duration) (source clientSettings, only int, err error) {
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
		hint = "its user needs INFO, SELECT and the commands that read, or for --follow INFO, PING, REPLCONF and PSYNC"
	case redis.HasErrorPrefix(err, "unknown command"):
		hint = "a hosted service may allow no replica, so import without --follow, or from an RDB file"
	case errors.As(err, new(importer.Explained)):
		return fmt.Errorf("the source %s: %w", source.addr, err)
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
		printf(w, "%s%s %d", either(i == 0, ", by type: ", ", "), kind, r.ByType[kind])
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
	if r.Expired > 0 {
		printf(w, "%s in the file had expired.\n", words.Count(r.Expired, "key"))
	}
	if r.Writes > 0 {
		printf(w, "After them came %s.\n", words.Count(r.Writes, "write"))
	}
	if r.Evicted > 0 {
		printf(w, "The node evicted %s to make room.\n", words.Count(r.Evicted, "key"))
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
