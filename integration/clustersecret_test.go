package integration

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

const (
	oldClusterSecret = "old-3f9c1e7a5b2d48c6a0e4"
	newClusterSecret = "new-8d2b6f0c4a1e97d35c7b"
)

func expectNoClusterSecret(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, n := range nodes {
		shown := n.Stdout() + n.Stderr() + n.Must("SYSTEM", "STATUS")
		if strings.Contains(shown, oldClusterSecret) || strings.Contains(shown, newClusterSecret) {
			t.Fatalf("%s shows a secret", n.Name)
		}
	}
}

func TestClusterSecretRotatesWithoutAnOutage(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, "--allow-flush")
	var files []string
	for i, n := range c {
		files = append(files, harness.File(t, oldClusterSecret+"\n"))
		n.Flags = append(n.Flags, "--cluster-secret-file", files[i])
	}
	c.Start()

	for step, lines := range [][]string{{oldClusterSecret, newClusterSecret}, {newClusterSecret, oldClusterSecret}, {newClusterSecret}} {
		for i, n := range c {
			harness.WriteFile(t, files[i], strings.Join(lines, "\r\n"))
			n.Signal(syscall.SIGHUP)
			n.AwaitOutput(`(?s)(reloaded.*){` + strconv.Itoa(step+1) + `}`)
			// A flush needs the leader and every member, at the first try.
			c[(i+1)%3].Expect("OK", "FLUSHALL")
			n.Must("GCOUNT", "INC", "k", 1)
			c.Await("1", "GCOUNT", "GET", "k")
		}
	}

	stale := c.NewNode("--cluster-secret-file", harness.File(t, oldClusterSecret))
	stale.Start()
	awaitStatusProblem(stale, "different cluster secret")
	stale.RestartWith("--cluster-secret-file", harness.File(t, newClusterSecret))
	c = append(c, stale)
	c.Settle()
	expectNoClusterSecret(t, c...)
}

func TestWrongOrMissingClusterSecretIsReportedOnBothSides(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ secret, joinerSays, memberSays string }{
		"wrong":   {newClusterSecret, "different cluster secret", "different cluster secret"},
		"missing": {"", "this node has none", "has no cluster secret"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 1, "--cluster-secret-file", harness.File(t, oldClusterSecret))
			joiner := c.NewNode()
			if tc.secret != "" {
				joiner.Flags = []string{"--cluster-secret-file", harness.File(t, tc.secret)}
			}
			joiner.Start()
			awaitStatusProblem(joiner, tc.joinerSays)
			awaitStatusProblem(c[0], tc.memberSays)
			joiner.AwaitOutput("not in a cluster yet") // many attempts have failed by now
			if lines := strings.Count(c[0].Stderr(), tc.memberSays); lines != 1 {
				t.Fatalf("the member logged the mismatch %d times", lines)
			}
			c.Settle()
			expectNoClusterSecret(t, c[0], joiner)
		})
	}
}

func TestAReloadSaysWhichHalfFailed(t *testing.T) {
	t.Parallel()
	secret, password := harness.File(t, oldClusterSecret), harness.File(t, "old")
	n := harness.Start(t, "--cluster-secret-file", secret, "--password-file", password)
	harness.WriteFile(t, secret, "")
	harness.WriteFile(t, password, "new")
	n.Signal(syscall.SIGHUP)
	n.AwaitOutput("reload failed for the cluster secret.*the passwords and the certificate were read")
	wantText(t, "the new password", n.Dial().Do("AUTH", "new"), "+OK")

	harness.WriteFile(t, secret, newClusterSecret)
	harness.WriteFile(t, password, "")
	n.Signal(syscall.SIGHUP)
	n.AwaitOutput("reload failed for the passwords and the certificate.*the cluster secret was read")
	wantText(t, "the kept password", n.Dial().Do("AUTH", "new"), "+OK")
}
