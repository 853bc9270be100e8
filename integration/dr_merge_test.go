package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// drFailOver makes a destination writable behind the back of its source, once it has all that the source has.
func drFailOver(t *testing.T, source, destination harness.Cluster) {
	t.Helper()
	drStart(t, source[0], destination[0])
	source.Sync()
	drFollows(t, source[0], destination...)
	drRun(t, destination[0], "abort", "--dstonly")
}

func drMergeArgs(source *harness.Node) []string {
	return []string{"dr", "start", "--merge", "--yes", "--source", source.URL()}
}

func drMerge(t *testing.T, source, destination *harness.Node) {
	t.Helper()
	status := drRun(t, destination, "start", "--merge", "--source", source.URL())
	if status.State != "running" || status.Merging || status.Warnings != nil {
		t.Fatalf("after the merge: %+v", status)
	}
}

// drExpectFailedBack checks that all that is left of a failover is the stream that the old source now reads.
func drExpectFailedBack(t *testing.T, oldSource, newSource *harness.Node) {
	t.Helper()
	drStreams(t, oldSource, 0)
	if open, read := drStreams(t, newSource, 1)[0].ID, drRun(t, oldSource, "status").Stream; open != read {
		t.Errorf("the stream is %s, but the old source reads %s", open, read)
	}
	if old := drRun(t, newSource, "status"); old.State != "aborted" || !old.Released || old.LastError != "" || old.Next != "" {
		t.Errorf("the tag from before the failover: %+v", old)
	}
}

func TestDRMergeKeepsTheWritesOfBothSides(t *testing.T) {
	t.Parallel()
	east, west := harness.StartCluster(t, 2, harness.Disk, "--allow-flush"), harness.StartCluster(t, 3, harness.Disk)
	east[0].Must("FLUSHALL")
	east[0].Must("FLUSHALL") // so that the epochs differ
	play(t, east[0], "INCRBY n 10;MSET goneEast v goneWest v lastEast old lastWest old;SADD set a b c", "")
	drFailOver(t, east, west)
	expectMentions(t, drRun(t, west[0], "status").Next, "dr start --merge")
	epochs := []uint64{east[0].Status().Epoch, west[0].Status().Epoch}

	play(t, west[0], "SET lastEast west", "")
	play(t, east[0], "INCRBY n 1;DEL goneEast;SET lastEast east;SET lastWest east;SREM set a", "")
	play(t, east[1], "INCRBY n 2;SET onlyEast v;SADD set e", "")
	play(t, west[1], "INCRBY n 100;DEL goneWest;SET lastWest west;SET onlyWest v;SREM set b;SADD set w", "")
	large := strings.Repeat("x", 9<<20) // one entry that takes several parts
	east[1].Must("TREG", "SET", "large", large, 1)
	wantExit(t, east[0].CLI("dr", "start", "--source", west[0].URL()), 1, "not empty", "--merge")

	acked, stop := drLoad(t, slices.Concat(east, west)...)
	drAwaitMore(t, acked.Load)
	drMerge(t, west[0], east[0])
	stop()
	for _, n := range west { // each has the writes on disk by now
		n.Kill()
	}
	west.Start()
	west.Expect("1", "EXISTS", "onlyEast")
	west.Sync()
	drFollows(t, west[0], east...)
	for _, n := range slices.Concat(east, west) {
		for read, want := range map[string]string{
			"GET n": "113", "GET lastEast": "east", "GET lastWest": "west", "EXISTS goneEast goneWest": "0", "EXISTS onlyEast onlyWest": "2",
			"SCARD set": "3", "SISMEMBER set c": "1", "SISMEMBER set e": "1", "SISMEMBER set w": "1",
		} {
			n.Expect(want, commandWords(read)...)
		}
		if got := drCount(t, n, "first") + drCount(t, n, "second"); got != acked.Load() {
			t.Errorf("%s counts %d of %d acknowledged writes", n.ClientAddr(), got, acked.Load())
		}
		if !strings.Contains(n.Must("TREG", "GET", "large"), large) {
			t.Errorf("%s lacks the large value", n.ClientAddr())
		}
	}
	drExpectReadOnly(t, east...)
	drMerge(t, west[0], east[1]) // running it again changes nothing
	drExpectFailedBack(t, east[0], west[0])
	if now := []uint64{east[0].Status().Epoch, west[0].Status().Epoch}; !slices.Equal(now, epochs) {
		t.Errorf("the epochs went from %v to %v", epochs, now)
	}

	drRun(t, east[0], "switch")
	drFollows(t, east[1], west...)
	drStreams(t, east[0], 1)
	drStreams(t, west[0], 0)
}

func TestDRMergeReachesTheSourcesOtherCopies(t *testing.T) {
	t.Parallel()
	east, west, third := harness.StartCluster(t, 1), folderRig(t, 2), harness.Start(t)
	east[0].Must("GCOUNT", "INC", "k", 1)
	drFailOver(t, east, west.Cluster)
	west.follow(west.Cluster[1])
	drStart(t, west.Cluster[0], third)
	east[0].Must("GCOUNT", "INC", "k", 10)
	west.Cluster[0].Must("GCOUNT", "INC", "k", 100)

	drMerge(t, west.Cluster[0], east[0])
	third.Await("111", "GCOUNT", "GET", "k")
	west.awaitStored(west.Cluster[1])
	west.restores("111")
}

func TestDRMergeRefusesAndChangesNothing(t *testing.T) {
	t.Parallel()
	east, west := harness.StartCluster(t, 2, harness.Disk, "--allow-flush"), harness.StartCluster(t, 2, harness.Disk, "--allow-flush")
	refused := func(source *harness.Node, want ...string) {
		t.Helper()
		wantExit(t, east[0].CLI(drMergeArgs(source)...), 1, append(want, "nothing was started")...)
		wantExit(t, east[0].CLI("dr", "status"), 1, "there is none")
		east[0].Must("SET", "ours", "v")
		source.Expect("0", "EXISTS", "ours")
		drStreams(t, east[0], 1)
		drStreams(t, source, 0)
	}
	drFailOver(t, east, west)
	wantExit(t, east[0].CLI(append(drMergeArgs(west[0]), "--flush")...), 2, "keep one")
	wantExit(t, east[0].CLI("dr", "start", "--merge", "--source", west[0].URL()), 1, "cannot be undone", "pass --yes")
	refused(harness.Start(t), "neither cluster has a record", "--flush")
	held := harness.Start(t, holdLevel)
	refused(held, "the source is at level 1")
	wantExit(t, held.CLI(drMergeArgs(west[0])...), 1, "this cluster is at level 1")

	west[1].Kill()
	refused(west[0])
	west[1].Start()
	west.Settle()
	west[0].Must("FLUSHALL")
	refused(west[0], "the source has been flushed", "--flush")
	east[0].Must("FLUSHALL")
	refused(west[0], "this cluster has been flushed", "--flush")
}

func TestDRMergeNeedsEveryMember(t *testing.T) {
	t.Parallel()
	east, west := harness.StartCluster(t, 3, harness.Disk), harness.StartCluster(t, 3, harness.Disk)
	drFailOver(t, east, west)
	for whose, c := range map[string]harness.Cluster{"this cluster": east, "the source": west} {
		c[2].Stop()
		c[:2].Leader()
		wantExit(t, east[0].CLI(drMergeArgs(west[0])...), 1, "nothing was started", "every member of "+whose, "c (unreachable)")
		c[2].Start()
		c.Settle()
	}
	east[0].Must("SET", "writable", "v")
}

// drSlowMerge starts a merge that takes half a minute, unless the old source is restarted without
// its --transfer-rate. It returns once the new source has part of the transfer.
func drSlowMerge(t *testing.T) (east, west *harness.Node, command *harness.Process) {
	t.Helper()
	east, west = harness.Start(t, harness.Disk), harness.Start(t, harness.Disk)
	east.Must("GCOUNT", "INC", "k", 1)
	drFailOver(t, harness.Cluster{east}, harness.Cluster{west})
	east.RestartWith(harness.Disk, "--transfer-rate=256KiB")
	for i := range 200 {
		east.Must("SET", fmt.Sprint("key:", i), strings.Repeat("v", 40<<10))
	}
	east.Must("GCOUNT", "INC", "k", 10)
	west.Must("GCOUNT", "INC", "k", 100)
	command = harness.Launch(t, harness.Command(append(drMergeArgs(west), "--url", east.URL())...))
	west.AwaitOutput("receiving the writes")
	drAwaitSending(t, east, "")
	return east, west, command
}

// drAwaitSending waits until a run of a merge, other than an old one, has sent some keys.
func drAwaitSending(t *testing.T, n *harness.Node, oldRun string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if now := drRun(t, n, "status"); now.Stream == oldRun || now.CopiedBytes == 0 {
			return fmt.Errorf("no new run is sending: %+v", now)
		}
		return nil
	})
}

func drExpectSlowMergeDone(t *testing.T, east, west *harness.Node) {
	t.Helper()
	harness.Cluster{east, west}.Expect("111", "GCOUNT", "GET", "k")
	harness.Cluster{east, west}.Expect("2", "EXISTS", "key:0", "key:199")
	drExpectFailedBack(t, east, west)
	drFollows(t, west, east)
}

func TestDRMergeGoesOnAfterKills(t *testing.T) {
	t.Parallel()
	east, west, command := drSlowMerge(t)
	wantExit(t, east.CLI("dr", "status"), 0, "sent to the source so far")
	wantExit(t, east.CLI("dr", "pause"), 1, "cannot be paused")
	west.Kill()
	drAwait(t, east, "starting", "unreachable")
	west.Start()
	west.AwaitOutput("receiving the writes")
	west.Expect("101", "GCOUNT", "GET", "k") // nothing of half a transfer shows

	east.Kill()
	wantExit(t, command.Wait(), 1, "safe to run again")
	east.Flags = []string{harness.Disk}
	east.Start()
	expectMentions(t, waysOn(drAwait(t, east, "failed", "cut short")), "dr start --merge")
	drExpectReadOnly(t, east)
	status := east.AwaitStatus("the problem", func(s admin.Status) bool { return len(s.Problems) == 1 })
	follow(t, east, status.Problems[0], "dr start", "--yes")
	drExpectSlowMergeDone(t, east, west)
}

func TestDRMergeCanBeRunAgainAndAborted(t *testing.T) {
	t.Parallel()
	east, west, command := drSlowMerge(t)
	first := drRun(t, east, "status").Stream
	command.Kill()
	command = harness.Launch(t, harness.Command(append(drMergeArgs(west), "--url", east.URL())...))
	drAwaitSending(t, east, first)
	wantExit(t, east.CLI("dr", "abort", "--yes"), 0, "writable", "the merge had not finished")
	wantExit(t, command.Wait(), 1, "aborted")
	east.Must("SET", "later", "v")
	drStreams(t, west, 0)

	east.RestartWith(harness.Disk)
	drMerge(t, west, east)
	west.Expect("v", "GET", "later")
	drExpectSlowMergeDone(t, east, west)
}

func TestDRMergeEndsIfTheSourceIsFlushed(t *testing.T) {
	t.Parallel()
	east, west, command := drSlowMerge(t)
	west.RestartWith(harness.Disk, "--allow-flush")
	west.Must("FLUSHALL")
	wantExit(t, command.Wait(), 1, "flushed meanwhile")
	east.Expect("11", "GCOUNT", "GET", "k")
	drExpectKeys(t, 0, west)
	drStreams(t, west, 0)
}

func TestDRMergeWaitsForEveryMemberOfTheSource(t *testing.T) {
	t.Parallel()
	east, west := harness.StartCluster(t, 1), harness.StartCluster(t, 2, harness.Disk)
	drFailOver(t, east, west)
	west[0].RestartWith(harness.Disk, crawl) // so its peer cannot get what it is sent
	west.Settle()
	loadForFill(east[0], 200)
	command := harness.Launch(t, harness.Command(append(drMergeArgs(west[0]), "--url", east[0].URL())...))
	west[0].Await("1", "EXISTS", "key:199")
	drAwaitMore(t, func() int64 { return 10 * int64(infoNumber(t, west[0], "total_commands_processed")) })
	if status := drRun(t, east[0], "status"); !status.Merging || !command.Running() {
		t.Fatalf("the merge has not waited: %+v", status)
	}
	west[0].Kill()
	west[0].Flags = slices.DeleteFunc(west[0].Flags, func(flag string) bool { return flag == crawl })
	west[0].Start()
	wantExit(t, command.Wait(), 0, "running")
	west.Expect("2", "EXISTS", "key:0", "key:199")
}

func TestDRMergeNeedsTheAdminPasswordAndDoesNotStoreIt(t *testing.T) {
	t.Parallel()
	password := harness.File(t, "hunter2-west\n")
	east := harness.Start(t, harness.Disk)
	west := harness.NewNode(t, "a", harness.Disk, "--admin-password-file", password, "--password-file", harness.File(t, "hunter2-plain"))
	west.User, west.Password = "admin", "hunter2-west"
	west.Start()
	drFailOver(t, harness.Cluster{east}, harness.Cluster{west})
	east.Must("SET", "late", "v")

	merge := []string{"dr", "start", "--merge", "--yes", "--source", "redis://" + west.ClientAddr()}
	wantExit(t, east.CLI(merge...), 1, "--source-password-file")
	wantExit(t, east.CLI(append(merge, "--source-password-file", harness.File(t, "hunter2-plain"))...), 1, "NOPERM")
	west.Expect("0", "EXISTS", "late")
	wantExit(t, east.CLI(append(merge, "--source-password-file", password)...), 0, "running")
	west.Expect("v", "GET", "late")
	expectNotStored(t, east, "hunter2", "aHVudGVyM")
}

func TestDRMergeCatchesUpAfterTheStreamHasEnded(t *testing.T) {
	t.Parallel()
	src, dst := drPair(t)
	drReset(t, src)
	drAwait(t, dst, "aborted_source_stream_ended", "")
	src.Must("GCOUNT", "INC", "k", 1)
	status := dst.AwaitStatus("the problem", func(s admin.Status) bool { return len(s.Problems) == 1 })
	follow(t, dst, status.Problems[0], "--merge", "--yes")
	dst.Expect("2", "GCOUNT", "GET", "k")
	drFollows(t, src, dst)
}

func TestDRFailbackByFlushLeavesNoStream(t *testing.T) {
	t.Parallel()
	east, west, other := harness.StartCluster(t, 1, "--allow-flush"), harness.StartCluster(t, 1), harness.Start(t, "--allow-flush")
	drFailOver(t, east, west)
	kept := drStart(t, east[0], other).Stream
	east[0].Must("SET", "late", "v")
	if status := drStart(t, west[0], east[0], "--flush"); status.Warnings != nil {
		t.Errorf("after the failback: %+v", status)
	}
	east[0].Expect("0", "EXISTS", "late")
	if left := drStreams(t, east[0], 1)[0].ID; left != kept {
		t.Errorf("stream %s is left, and not the other destination's", left)
	}
	drRun(t, other, "abort")
	drExpectFailedBack(t, east[0], west[0])
}
