package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestFilesAtTheNamesOfTheNextTablesCostNothing(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Disk, tinyCache, shortLog)
	keys := writeKeys(t, n, 200)
	var last int
	if _, err := fmt.Sscanf(filepath.Base(awaitTable(t, n)), "%d.sst", &last); err != nil {
		t.Fatal(err)
	}
	for id := last + 1; id < last+400; id++ {
		name := filepath.Join(epochFolder(t, n), "rows", fmt.Sprintf("%06d.sst", id))
		if file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = file.Close()
		}
	}
	more, refusal := tryKeys(t, n, 200, 3000)
	if refusal != nil {
		t.Fatal(refusal)
	}
	keys = append(keys, more...)
	awaitKeys(t, n, keys)
	n.Restart()
	awaitKeys(t, n, keys)
}

// takeInodes makes files until a file system has so many inodes left, and returns their folder.
func takeInodes(t *testing.T, disk string, left int) string {
	t.Helper()
	hoard, err := os.MkdirTemp(disk, "hoard")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range takeLastInodes(hoard)[:left] {
		removeAll(t, name)
	}
	return hoard
}

// takeLastInodes makes files in a folder until no more can be made, and returns their names.
func takeLastInodes(hoard string) (names []string) {
	for {
		file, err := os.CreateTemp(hoard, "")
		if err != nil {
			return names
		}
		_ = file.Close()
		names = append(names, file.Name())
	}
}

func TestRunningOutOfInodesLosesNothing(t *testing.T) {
	t.Parallel()
	for _, left := range []int{0, 2, 8} {
		t.Run(fmt.Sprint(left, " left"), func(t *testing.T) {
			t.Parallel()
			disk := smallDisk(t, "512m,nr_inodes=200")
			n := harness.Start(t, "--disk-dir", filepath.Join(disk, "a"), tinyCache, "--log-retention=256KiB")
			keys := writeKeys(t, n, 200)
			hoard := takeInodes(t, disk, left)
			next := 200
			writeMore := func() error {
				acked, refusal := tryKeys(t, n, next, next+500)
				keys, next = append(keys, acked...), next+500
				return refusal
			}
			refusal := writeMore()
			for ; refusal == nil; refusal = writeMore() {
				if next > 5000 { // the node makes do with the few that it has
					takeLastInodes(hoard)
				}
			}
			wantText(t, "the refusal", refusal.Error(), string(admin.DiskFull), "inodes")
			awaitKeys(t, n, keys)
			if reply, _ := n.Try("SET", keyName(0), "usurper", "NX"); reply == "OK" {
				t.Fatal("SET NX won on a key that is set")
			}
			n.AwaitStatus("a problem", func(s admin.Status) bool {
				if len(s.Problems) == 0 { // a compaction or a trim may have freed enough for the node to go on
					takeLastInodes(hoard)
					_ = writeMore()
				}
				return len(s.Problems) > 0
			})

			removeAll(t, hoard)
			n.Await("OK", "SET", "again", "v")
			awaitHealthy(n)

			hoard = takeInodes(t, disk, 0)
			acked, _ := tryKeys(t, n, 100_000, 100_500)
			n.Signal(syscall.SIGTERM)
			if stop := n.Wait(); stop.Code != 0 {
				wantExit(t, stop, 1, "inodes")
			}
			removeAll(t, hoard)
			n.Start()
			awaitKeys(t, n, append(keys, acked...))
		})
	}
}

func TestATransactionThatMeetsTheMemoryLimitChangesNothing(t *testing.T) {
	t.Parallel()
	n, document := harness.Start(t, "--cache-size=1MiB"), strings.Repeat("d", 300_000)
	n.Must("SET", "doc", document)
	writeUntilRefused(n, 100_000)
	conn := n.Dial()
	conn.Do("MULTI")
	conn.Do("COPY", "doc", "archive")
	conn.Do("DEL", "doc")
	if reply := conn.Do("EXEC"); !strings.HasPrefix(reply, "-") || !strings.Contains(reply, "--cache-size") {
		t.Fatalf("EXEC gave %q", reply)
	}
	n.Expect(document, "GET", "doc")
	n.Expect("0", "EXISTS", "archive")
}

func TestExpiredKeysNeverStopWritesWhileAMemberIsDead(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--cache-size=8MiB")
	c[2].Kill()
	value := strings.Repeat("v", 1000)
	for round := range 60 { // which is several times the cache
		pipelined(t, c[round%2], 500, func(i int) string { return fmt.Sprintf("SET %d-%d %s PX 200", round, i, value) })
		last := fmt.Sprintf("%d-499", round)
		if round%6 == 5 { // so that the live keys alone always fit
			c[round%2].Await("0", "EXISTS", last)
		}
	}
}

func TestTheSweepKeepsPaceWithWritersOfShortLivedKeys(t *testing.T) {
	t.Parallel()
	const keysPerRound = 5000
	n, written := harness.Start(t, harness.Disk, "--cache-size=1MiB"), 0
	harness.Eventually(t, func() error { // the writer never rests for longer than this loop does
		for range 10 {
			pipelined(t, n, keysPerRound, func(i int) string { return fmt.Sprintf("SET %d v PX 1", written+i) })
			written += keysPerRound
		}
		if swept := infoNumber(t, n, "expired_keys"); swept < written/2 {
			return fmt.Errorf("%d keys written, and %d swept", written, swept)
		}
		return nil
	})
	awaitNothingLeft(t, n)
}

// Nothing but a state transfer brings the absent member's increments, and that does not say which of them the delete had seen.
func TestASweepThatIsShortOfRoomLosesNoIncrementOfAnAbsentMember(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, "--maxmemory=1MiB", "--log-retention=0")
	present, absent := c[:2], c[2]
	absent.Expect("100", "INCRBY", "n", 100)
	c.Sync()
	present.Stop()
	absent.Expect("101", "INCR", "n")
	absent.Expect("102", "INCR", "n")
	absent.Stop()
	for _, n := range present {
		n.Start()
	}
	present[0].Await("1", "DEL", "n")
	present[0].Expect("OK", "SET", "ballast", strings.Repeat("v", 850<<10))
	for range 3 { // each sweep of such a key is a pass that had every present member's report
		swept := infoNumber(t, present[0], "expired_keys") + infoNumber(t, present[1], "expired_keys")
		present[0].Expect("OK", "SET", "brief", "v", "PX", 1)
		harness.Eventually(t, func() error {
			if infoNumber(t, present[0], "expired_keys")+infoNumber(t, present[1], "expired_keys") == swept {
				return errors.New("nothing more has been swept")
			}
			return nil
		})
	}
	if kept := infoNumber(t, present[0], "unswept_keys"); kept != 1 {
		t.Errorf("%d deleted keys keep their bookkeeping, not 1", kept)
	}
	absent.Start()
	c.Await("2", "GET", "n")
}

func TestADeadMembersExpiredCountersNeverStopWrites(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--cache-size=1MiB")
	pipelined(t, c[2], 6000, func(i int) string { return fmt.Sprintf("INCR limit:%d", i) })
	c.Sync()
	c[2].Kill()
	pipelined(t, c[0], 6000, func(i int) string { return fmt.Sprintf("PEXPIRE limit:%d 1", i) })
	for i := range 70 { // which leaves no room for what the counters have left
		c[0].Expect("OK", "SET", i, strings.Repeat("v", 10<<10))
	}
	c[0].AwaitOutput("out of room while a member is away")
}
