package integration

import (
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestDRSurvivesRestartsOnBothSides(t *testing.T) {
	t.Parallel()
	src, dst := harness.StartCluster(t, 3, harness.Disk), harness.StartCluster(t, 3, harness.Disk)
	fillKeys(t, src[1], 3000)
	src.Sync()
	named, owner := src.Leader(), dst.Leader()
	if status := drStart(t, named, owner); status.State != "running" || !status.Restorable || !status.ReadOnly {
		t.Fatalf("after the copy: %+v", status)
	}
	drExpectKeys(t, 3000, dst...)
	drExpectReadOnly(t, dst...)
	expectHistory(t, dst[1], "flush", "dr-start")

	// Both leaders go: one is the only source member that was named, and the other does the work.
	named.Kill()
	owner.Kill()
	drFollows(t, src.Leader(), dst.Leader())
	src.Start()
	dst.Start()
	drFollows(t, named, dst...)

	dst.Stop()
	src[2].Must("MVREG", "DEL", "fill7")
	dst[2].Start()
	drExpectReadOnly(t, dst[2]) // with no quorum
	dst.Start()
	dst.Await("[]", "MVREG", "GET", "fill7")
	expectIdentical(t, dst[0])
	drStreams(t, src[0], 1)
}

func TestDRStartRefusesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	src, dst, nobody := harness.Start(t), harness.Start(t), harness.NewNode(t, "z")
	src.Must("GCOUNT", "INC", "theirs", 1)
	dst.Must("GCOUNT", "INC", "ours", 1)
	for _, c := range []struct {
		flags []string
		code  int
		want  string
	}{
		{nil, 2, "--source"},
		{[]string{"--source", "http://x"}, 2, "redis://HOST:PORT"},
		{[]string{"--source", src.URL(), "--max-retained", "lots"}, 2, "--max-retained"},
		{[]string{"--source", src.URL(), "--max-retained", "1KiB"}, 1, "at least"},
		{[]string{"--source", src.URL(), "--tag", "a\nb"}, 1, "printable"},
		{[]string{"--source", nobody.URL()}, 1, "unreachable"},
		{[]string{"--source", dst.URL()}, 1, "the same cluster"},
		{[]string{"--source", src.URL()}, 1, "pass --flush"},
		{[]string{"--source", src.URL(), "--flush"}, 1, "pass --yes"},
		{[]string{"--source", src.URL(), "--flush", "--yes"}, 1, "NOTALLOWED"},
	} {
		wantExit(t, dst.CLI(append([]string{"dr", "start"}, c.flags...)...), c.code, c.want)
	}
	wantExit(t, dst.CLI("dr", "status"), 1, "there is none")
	drStreams(t, src, 0)
	dst.Must("GCOUNT", "INC", "ours", 1)
	wantText(t, "a newer format", src.Refuses(admin.Failed, "SYSTEM", "DR", "HELLO", "\x02\x02{}"), "upgrade")

	dst.RestartWith("--allow-flush")
	dst.Must("GCOUNT", "INC", "ours", 1)
	drStart(t, src, dst, "--flush")
	dst.Expect("0", "GCOUNT", "GET", "ours")
	dst.Expect("1", "GCOUNT", "GET", "theirs")
	wantExit(t, dst.CLI("dr", "start", "--source", src.URL(), "--tag", "other"), 1, "READONLY")
	wantExit(t, src.CLI("dr", "start", "--source", dst.URL()), 1, "dr switch")
	drStreams(t, src, 1)
}

func TestDRStartThatFailsLateIsTakenBack(t *testing.T) {
	t.Parallel()
	src, dst, helper := harness.Start(t), harness.Start(t), harness.Start(t)
	for i := range 32 {
		tag := strings.Repeat("t", i+1)
		drRun(t, helper, "start", "--source", src.URL(), "--tag", tag)
		drRun(t, helper, "abort", "--dstonly", "--tag", tag)
	}
	wantExit(t, dst.CLI("dr", "start", "--source", src.URL()), 1, "nothing was started", "32 streams")
	wantExit(t, dst.CLI("dr", "status"), 1, "there is none")
	dst.Must("GCOUNT", "INC", "k", 1)
}

func TestDRWithPasswordsAndTLS(t *testing.T) {
	t.Parallel()
	guarded := func(password string) (n *harness.Node, passwordFile, ca string) {
		passwordFile, ca = harness.File(t, password+"\n"), harness.File(t, "")
		key := harness.File(t, "")
		n = harness.NewNode(t, "a", harness.Disk, "--log-level", "debug", "--tls-cert-file", ca, "--tls-key-file", key,
			"--admin-password-file", passwordFile, "--password-file", harness.File(t, "hunter2-plain"))
		n.TLS, n.User, n.Password = issueCertificate(t, ca, key), "admin", password
		n.Start()
		return n, passwordFile, ca
	}
	src, srcPassword, srcCA := guarded("hunter2-source")
	dst, _, dstCA := guarded("hunter2-destination")
	shown := ""
	run := func(code int, want string, args ...string) {
		t.Helper()
		result := dst.CLI(append(append([]string{"dr"}, args...), "--tls-ca-file", dstCA, "--yes")...)
		wantExit(t, result, code, want)
		shown += result.Stdout + result.Stderr
	}
	url := "rediss://" + src.ClientAddr()
	run(1, "--source-tls-ca-file", "start", "--source", url)
	run(1, "TLS", "start", "--source", "redis://"+src.ClientAddr())
	run(1, "--source-password-file", "start", "--source", url, "--source-tls-ca-file", srcCA)
	run(1, "NOPERM", "start", "--source", url, "--source-tls-ca-file", srcCA, "--source-password-file", harness.File(t, "hunter2-plain"))
	run(0, "running", "start", "--wait", "--source", url, "--source-tls-ca-file", srcCA, "--source-password-file", srcPassword)
	drFollows(t, src, dst)

	harness.WriteFile(t, srcPassword, "hunter2-rotated")
	src.Password = "hunter2-rotated"
	src.Restart()
	drFollows(t, src, dst) // on its token
	expectNotStored(t, dst, "hunter2", "aHVudGVyM")
	run(1, "nothing was changed", "modify", "--source-password-file", harness.File(t, "hunter2-wrong"))
	run(0, "running", "modify", "--source-password-file", srcPassword)
	run(0, "running", "modify", "--max-retained", "5MiB")
	run(1, "--source-password-file", "modify", "--max-retained", "6MiB") // a token may only lower the cap
	run(0, "running", "modify", "--max-retained", "6MiB", "--source-password-file", srcPassword)
	drFollows(t, src, dst)

	run(1, "--source-password-file", "switch") // a token cannot lock the source
	run(0, "completed", "switch", "--source-password-file", srcPassword)
	expectNotStored(t, src, "hunter2", "aHVudGVyM")
	expectNotStored(t, dst, "hunter2", "aHVudGVyM")
	drFollows(t, dst, src)
	run(0, `"state":"completed"`, "status", "--json")
	for _, n := range []*harness.Node{src, dst} {
		shown += n.Must("SYSTEM", "STATUS") + n.Must("SYSTEM", "HISTORY") + n.Must("SYSTEM", "DR", "STATUS", `{"tag":"default"}`) + n.Stderr()
	}
	if strings.Contains(shown, "hunter2") || strings.Contains(shown, "aHVudGVyM") {
		t.Errorf("a password shows in:\n%s", shown)
	}
}

func TestDRFollowsAFlushOnlyWithConsent(t *testing.T) {
	t.Parallel()
	src := harness.Start(t, harness.Disk, "--allow-flush")
	willing, unwilling := harness.StartCluster(t, 2, "--allow-flush"), harness.Start(t)
	drStart(t, src, willing[0], "--tag", "willing")
	drStart(t, src, unwilling)
	src.Must("FLUSHALL") // an empty destination has nothing to keep
	drFollows(t, src, unwilling, willing[1])

	drRun(t, willing[1], "pause", "--tag", "willing")
	src.Must("GCOUNT", "INC", "old", 1)
	src.Must("FLUSHALL")
	src.Must("FLUSHALL")
	src.Must("GCOUNT", "INC", "new", 1)
	drRun(t, willing[1], "resume", "--tag", "willing")
	willing.Await("1", "GCOUNT", "GET", "new")
	drExpectKeys(t, 1, willing...)

	drAwait(t, unwilling, "aborted_source_flushed", "--allow-flush")
	unwilling.Expect("1", "GCOUNT", "GET", "old")
	unwilling.Expect("0", "GCOUNT", "GET", "new")
	drExpectReadOnly(t, unwilling)
	drStreams(t, src, 1)
}

func TestDRRefillsMembersThatLoseTheirMemory(t *testing.T) {
	t.Parallel()
	src, dst := harness.Start(t, shortLog), harness.StartCluster(t, 2, "--forget-interval", "0")
	drStart(t, src, dst[0])
	outrunLog(t, src)
	for _, n := range dst {
		n.Signal(syscall.SIGUSR2)
		n.AwaitOutput("forgot")
		drFollows(t, src, dst...)
	}
	dst[1].Stop()
	dst[0].Signal(syscall.SIGUSR2) // alone, so only the source can refill it
	dst[0].AwaitOutput("(?s)forgot.*forgot")
	drFollows(t, src, dst[0])
	drExpectKeys(t, 2002, dst[0])
	dst.Start()
	drFollows(t, src, dst...)
	drExpectKeys(t, 2002, dst...)
	drExpectReadOnly(t, dst...)
}

func TestDRStatusSaysWhyItIsStalled(t *testing.T) {
	t.Parallel()
	src, dst := drPair(t, harness.Disk)
	src.Freeze()
	if status := drAwait(t, dst, "running", "unreachable"); status.LagSeconds < 1 {
		t.Errorf("the lag does not grow: %+v", status)
	}
	src.Kill()
	drAwait(t, dst, "running", "refused")

	stranger := harness.NewNode(t, "a")
	stranger.Port = src.Port
	stranger.Start()
	stranger.Must("GCOUNT", "INC", "foreign", 1)
	drAwait(t, dst, "running", "a different cluster")
	wantExit(t, dst.CLI("dr", "modify", "--source", stranger.URL()), 1, "a different cluster")

	src.Port = harness.FreePorts(t, 1)
	src.Start()
	drRun(t, dst, "modify", "--source", src.URL(), "--max-retained", "5MiB")
	drFollows(t, src, dst)
	dst.Expect("0", "GCOUNT", "GET", "foreign")
	if stream := drStreams(t, src, 1)[0]; stream.MaxRetainedBytes != 5<<20 || stream.ReaderAddr != dst.ClientAddr() {
		t.Errorf("after modify: %+v", stream)
	}
}

func TestDRFollowsARecoveredSource(t *testing.T) {
	t.Parallel()
	src, dst := harness.StartCluster(t, 3, harness.Disk), harness.Start(t)
	drStart(t, src[0], dst)
	src[0].Kill()
	src[1].Kill()
	drFollows(t, src[2], dst) // the source needs no quorum for that
	wantExit(t, src[2].CLI("node", "admin", "recover", "--yes"), 0)
	drFollows(t, src[2], dst)
	harness.Eventually(t, func() error {
		if status := drRun(t, dst, "status"); status.SourceCluster != src[2].Status().ClusterID {
			return &admin.Error{Message: "still bound to " + status.SourceCluster}
		}
		return nil
	})
}

func TestDRFromADestination(t *testing.T) {
	t.Parallel()
	first, second := drPair(t)
	third := harness.Start(t)
	drFollows(t, first, second)
	applied := drRun(t, second, "status").LastApplied
	drStart(t, second, third)
	if now := drRun(t, second, "status").LastApplied; !now.Equal(applied) {
		t.Errorf("with no write, last_applied went from %v to %v", applied, now)
	}
	drFollows(t, first, third)
	third.Expect("1", "GCOUNT", "GET", "k")
}
