package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestACommentIsNoClusterSecret(t *testing.T) {
	t.Parallel()
	const heading = "# the secret of our cluster\n"
	c := harness.StartCluster(t, 1, "--cluster-secret-file", harness.File(t, heading+oldClusterSecret))
	stranger := c.NewNode("--cluster-secret-file", harness.File(t, heading+newClusterSecret))
	stranger.Start()
	awaitStatusProblem(stranger, "different cluster secret")
}

func TestAPasswordThatIsCommentedOutOpensNothing(t *testing.T) {
	t.Parallel()
	file := harness.File(t, "NewPassword\nOldPassword\n")
	n := harness.NewNode(t, "a", "--password-file", file)
	n.Password = "NewPassword"
	n.Start()
	harness.WriteFile(t, file, "NewPassword\n#OldPassword\n")
	n.Signal(syscall.SIGHUP)
	n.AwaitOutput(`line 2 of .* begins with #`)
	for password, want := range map[string]string{"OldPassword": "WRONGPASS", "#OldPassword": "No password begins with #"} {
		if _, err := n.Try("AUTH", password); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", password, err, want)
		}
	}
}

func TestANodeRefusesSettingsThatWouldLeaveItOpen(t *testing.T) {
	t.Parallel()
	for want, prepare := range map[string]func(*harness.Node){
		"does not begin with #": func(n *harness.Node) { n.Flags = []string{"--password-file", harness.File(t, "#OnlyPassword")} },
		"at least 16":           func(n *harness.Node) { n.Flags = []string{"--cluster-secret-file", harness.File(t, "x")} },
		"SLUICE_PASWORD_FILE":   func(n *harness.Node) { n.Env = []string{"SLUICE_PASWORD_FILE=" + harness.File(t, userPassword)} },
	} {
		n := harness.NewNode(t, "a")
		prepare(n)
		if got := n.Launch().Wait(); got.Code == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
