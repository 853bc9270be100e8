package integration

import (
	"flag"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the status page")

// launchWithInput starts a program, and returns its standard input with it.
func launchWithInput(t *testing.T, cmd *exec.Cmd) (*harness.Process, io.WriteCloser) {
	t.Helper()
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	return harness.Launch(t, cmd), input
}

func TestTheStatusPageInABrowser(t *testing.T) {
	t.Parallel()
	const name, tag = `<script>alert(1)</script><img/src=x>`, `"><marquee>x</marquee><img src=x onerror=alert(2)>`
	root := t.TempDir()
	c := harness.NewCluster(t, 3, harness.Disk, "--allow-flush", "--backup-root", root, "--password-file", harness.File(t, userPassword))
	url := withHTTP(t, c[0])
	c[1].Name = name
	for _, n := range c {
		n.Password = userPassword
	}
	c[2].Seeds = c[1].Seeds
	c.Start()
	browser, input := launchWithInput(t, exec.Command(nodeWithPackages(t), "apps/_node/page.js", harness.Tool(t, "chromium"), url, userPassword))
	shows := func(picture string, parts ...string) {
		t.Helper()
		for i := range parts {
			parts[i] = regexp.QuoteMeta(strings.ReplaceAll(parts[i], `"`, `\"`))
		}
		browser.AwaitOutput(strings.Join(parts, ".*") + `.*"injected":0,"points":([3-9]|\d\d+)\}`)
		if *screenshots != "" {
			_, _ = fmt.Fprintln(input, filepath.Join(*screenshots, picture+".png"))
			browser.AwaitOutput("saved .*" + picture)
		}
	}
	shows("new", "Healthy", name, "No backup or DR stream", "Nothing has been flushed")

	c[0].Must("FLUSHALL")
	wantExit(t, c[0].CLI("backup", "start", "--continuous", "--wait", "--tag", tag, "--dest", "file://"+root+"/b", "--max-retained", "8MiB"), 0)
	overwrite(c[0], 1)
	shows("healthy", "Healthy", "Epoch 1", tag, "of 8.0 MiB", tag, "running", "flush default a")

	c[1].Freeze()
	c[0].Must("SET", "k", "v")
	shows("partitioned", "problem", name, "Next:", "--name '"+name+"'", "unreachable")

	c[0].Kill()
	shows("stale", "has not answered since")
	_ = input.Close()
	if result := browser.Wait(); result.Code != 0 || strings.Contains(result.Stdout, "ALARM") || regexp.MustCompile(`"injected":[^0]`).MatchString(result.Stdout) {
		t.Errorf("the browser saw: %+v", result)
	}
}
