package integration

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// topLevel is the highest cluster level, and format version, of this release.
const topLevel = 2

var fixturePath = flag.String("write-fixture", "", "keep the zip that TestTheCurrentFormatsOpen makes, under this name")

// fixtureData is every type of a level, small and large, as commands and as what they leave.
// No line of a released level may change, since its fixture holds it.
func fixtureData(level int) (before, after []string, want map[string]string) {
	want = map[string]string{}
	for _, added := range []func() (_, _ []string, _ map[string]string){level1Data, level2Data}[:level] {
		early, later, replies := added()
		before, after = append(before, early...), append(after, later...)
		maps.Copy(want, replies)
	}
	return before, after, want
}

func level2Data() (before, after []string, want map[string]string) {
	for i := 1; i <= 300; i++ {
		before = append(before, fmt.Sprintf("RPUSH list element%d", i), fmt.Sprintf("XADD stream %d-1 field value%d", i, i))
	}
	before = append(before, "LPUSH short b a", "XGROUP CREATE stream group 0", "XREADGROUP GROUP group reader COUNT 3 STREAMS stream >",
		"FUNCTION LOAD #!lua\tname=library\nredis.register_function('seven',function()return(7)end)")
	// Marks, pieces and the expiry of fields, in keys that are small and in keys that have pages.
	before = append(before, "SETBIT bits 7 1", "SETBIT bits 90000 1", "PFADD sketch a b c", "GEOADD places 13.5 52.5 berlin",
		"SET pieces "+strings.Repeat("p", 9000), "SETRANGE pieces 4500 middle", "HSET fields kept 1 timed 2 lapsed 3",
		"HPEXPIREAT fields 66666666666666 FIELDS 1 timed", "HPEXPIRE fields 1 FIELDS 1 lapsed")
	for i := 1; i <= 600; i++ {
		before = append(before, fmt.Sprintf("HSETEX paged PXAT 6666666666%04d FIELDS 1 field%d value%d", i, i, i))
	}
	after = []string{"LPOP list 9", "LINSERT list AFTER element10 between", "XACK stream group 2-1", "XDEL stream 300-1", "RPUSH short c",
		"SETBIT bits 7 0", "SETBIT bits 8 1", "PFADD sketch d", "APPEND pieces end", "HPERSIST paged FIELDS 1 field2", "HDEL paged field3",
	}
	return before, after, map[string]string{
		"LRANGE short 0 -1": "[a b c]", "LLEN list": "292", "LRANGE list 0 2": "[element10 between element11]",
		"XLEN stream": "299", "XREVRANGE stream + - COUNT 1": "[[299-1 [field value299]]]", "XPENDING stream group": "[2 1-1 3-1 [[reader 2]]]",
		"FCALL seven 0": "7", "BITCOUNT bits": "2", "BITPOS bits 1": "8", "STRLEN bits": "11251", "PFCOUNT sketch": "4",
		"GEOSEARCH places FROMLONLAT 13.5 52.5 BYRADIUS 1 km": "[berlin]",
		"STRLEN pieces": "9003", "GETRANGE pieces 4499 4506": "pmiddlep", "GETRANGE pieces -4 -1": "pend",
		"HPEXPIRETIME fields FIELDS 3 kept timed lapsed": "[-1 66666666666666 -2]", "HLEN paged": "599", "HGET paged field600": "value600",
		"HPEXPIRETIME paged FIELDS 3 field1 field2 field3": "[66666666660001 -1 -2]",
	}
}

func level1Data() (before, after []string, want map[string]string) {
	long := strings.Repeat("n", 2000)
	before = []string{
		"GCOUNT INC k 5", "PNCOUNT DEC k 9", "GCOUNT INC gone 1", "TREG SET k value 18446744073709551615", "MVREG SET k value",
		"MVREG SET big " + strings.Repeat("v", 300_000), "MVREG SET " + long + " long-name", `UJSON SET k {"a":["x\n",1,{"b":null}],"n":1.50}`,
		"SET text value PXAT 99999999999999", "SET sum 10", "INCR sum", "INCRBYFLOAT float 1.5", "SET expired v PX 1",
		"HSET hash b 1 a 2", "HINCRBY hash b 2", "SADD set 3 1 2", "PEXPIREAT set 88888888888888",
	}
	for i := 1; i <= 300; i++ {
		before = append(before, fmt.Sprintf("TLOG INS k entry%d %d", i, i), fmt.Sprintf("ZADD zset %d member%d", i, i))
	}
	after = []string{
		"GCOUNT INC k 1", "PNCOUNT INC k 2", "GCOUNT DEL gone", "TLOG INS k last 301", "TLOG TRIMAT k 11",
		"INCRBY sum 4", "INCRBYFLOAT float 0.1", "ZINCRBY zset 1000.5 member1", "ZREM zset member2",
	}
	return before, after, map[string]string{
		"GCOUNT GET k": "6", "GCOUNT SCAN 0": "[0 [k]]", "PNCOUNT GET k": "-7", "TREG GET k": "[value 18446744073709551615]",
		"MVREG GET k": "[value]", "MVREG GET big": "[" + strings.Repeat("v", 300_000) + "]", "MVREG GET " + long: "[long-name]",
		"TLOG GET k 2": "[[last 301] [entry300 300]]", "TLOG SIZE k": "291", "TLOG CUTOFF k": "11",
		"UJSON GET k": `{"a":["x\n",1,{"b":null}],"n":1.50}`,
		"GET text":    "value", "PEXPIRETIME text": "99999999999999", "GET sum": "15", "GET float": "1.6", "EXISTS expired": "0",
		"HKEYS hash": "[b a]", "HVALS hash": "[3 2]", "SMEMBERS set": "[1 2 3]", "PEXPIRETIME set": "88888888888888",
		"ZCARD zset": "299", "ZSCORE zset member1": "1001.5", "ZREVRANGE zset 0 1": "[member1 member300]",
	}
}

func runLines(n *harness.Node, lines []string) {
	for _, line := range lines {
		n.Must(commandWords(line)...)
	}
}

// makeFixture zips a data directory, with rows, a log to replay, images and the control
// state, and a backup of the same data, with a snapshot, log files and a flush.
func makeFixture(t *testing.T, path string) {
	t.Helper()
	dir, v := t.TempDir(), newVault(t)
	before, after, _ := fixtureData(topLevel)
	n := harness.Start(t, "--disk-dir", filepath.Join(dir, "node"), "--allow-flush", shortLog, v.flag())
	n.Must("SET", "kept", "epoch")
	n.Expect("OK", "FLUSHALL")
	setMode(t, n, 3, "strict")
	n.Expect("OK", "CONFIG", "SET", "notify-keyspace-events", "Ex")
	runLines(n, before)
	harness.Eventually(t, func() error {
		if infoNumber(t, n, "row_bytes") == 0 || infoNumber(t, n, "log_bytes") > 32<<10 {
			return errors.New("no checkpoint yet")
		}
		return nil
	})
	n.RestartWith("--disk-dir", filepath.Join(dir, "node"), "--allow-flush", v.flag())
	v.start(n, "--continuous", "--wait")
	runLines(n, after)
	last := n.Dial()
	last.Do("SELECT", "15")
	last.Do("SET", "k", "fifteen")
	n.Must("SYSTEM", "FIXTURE", "SAVE", "seed")
	n.Stop()
	err := os.CopyFS(filepath.Join(dir, "kept", "data"), os.DirFS(filepath.Join(dir, "node")))
	n.Start()
	n.Expect("OK", "FLUSHALL")
	n.Must("SET", "after", "flush")
	exits(t, n.CLI("backup", "discontinue"), 0)
	n.Stop()
	file, createErr := os.Create(path)
	zipper := zip.NewWriter(file)
	err = errors.Join(err, createErr, os.CopyFS(filepath.Join(dir, "kept", "backup"), os.DirFS(v.dir())),
		zipper.AddFS(os.DirFS(filepath.Join(dir, "kept"))), zipper.Close(), file.Close())
	if err != nil {
		t.Fatal(err)
	}
}

// checkFixture opens what a cluster of some level stored.
func checkFixture(t *testing.T, path string, level int) {
	t.Helper()
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := errors.Join(os.CopyFS(dir, archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	holdsAll := func(n *harness.Node) {
		_, _, want := fixtureData(level)
		for command, reply := range want {
			n.Expect(reply, commandWords(command)...)
		}
		wantText(t, "the keyspace", n.Must("INFO", "keyspace"), "db15:keys=1,")
	}
	// The retention is a century, since the kept epoch is as old as the zip.
	n := harness.Start(t, "--disk-dir", filepath.Join(dir, "data"), "--allow-flush", "--flush-retention", "36500d")
	holdsAll(n)
	n.AwaitStatus("the top level", func(s admin.Status) bool { return s.Level == topLevel })
	n.Expect("OK", "FLUSHALL")
	stored := [][]string{{"flush"}, {"flush", "consistency", "fixture"}}[level-1]
	expectHistory(t, n, slices.Concat(stored, slices.Repeat([]string{"raise-level"}, topLevel-level), []string{"flush"})...)

	var a admin.Archive
	url := "file://" + filepath.Join(dir, "backup")
	run := harness.Run(t, "backup", "verify", "--dest", url, "--json")
	if err := json.Unmarshal([]byte(run.Stdout), &a); err != nil || run.Code != 0 || len(a.Flushes) != 1 {
		t.Fatalf("%v: %+v", err, run)
	}
	exits(t, n.CLI("restore", "--from", url, "--time", rfc3339(*a.Flushes[0].Before)), 0)
	holdsAll(n)
	exits(t, n.CLI("restore", "--from", url, "--flush", "--yes"), 0, "Restored 1 key ", "after a flush")
	n.Expect("flush", "GET", "after")

	if level >= 2 {
		wantText(t, "the modes", n.CLI("node", "admin", "consistency").Stdout, "strict")
		n.Expect("map[notify-keyspace-events:xE]", "CONFIG", "GET", "notify-keyspace-events")
		exits(t, n.CLI("node", "admin", "unflush", "--epoch", "0", "--yes"), 0)
		n.Expect("epoch", "GET", "kept")
		n.Expect("OK", "SYSTEM", "FIXTURE", "LOAD", "seed")
		holdsAll(n)
	}
}

// Never make a released fixture again: a new format gets a new one.
func TestTheFormatsOfEveryReleaseOpen(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/formats-*.zip")
	if len(paths) == 0 {
		t.Fatal("the fixtures are missing")
	}
	for i, path := range paths {
		checkFixture(t, path, i+1)
	}
}

func TestTheCurrentFormatsOpen(t *testing.T) {
	t.Parallel()
	path := cmp.Or(*fixturePath, filepath.Join(t.TempDir(), "formats.zip"))
	makeFixture(t, path)
	checkFixture(t, path, topLevel)
}
