package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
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

// browser is Chromium with a status page open.
type browser struct {
	*harness.Process
	t     *testing.T
	input io.WriteCloser
}

// pageState is what apps/_node/page.js prints.
type pageState struct {
	Title, Text, Selected                           string
	Injected, Points, Width, Clipped, RefusedLogins int
}

func openPage(t *testing.T, url string) *browser {
	t.Helper()
	b := &browser{t: t}
	b.Process, b.input = launchWithInput(t, exec.Command(nodeWithPackages(t), "apps/_node/page.js", harness.Tool(t, "chromium"), url, userPassword))
	return b
}

func (b *browser) order(line string) {
	b.t.Helper()
	done := strings.Count(b.Stdout(), "\ndone ")
	_, _ = fmt.Fprintln(b.input, line) // if the browser has gone, the wait fails
	b.AwaitOutput(fmt.Sprintf(`(?s)(\ndone .*){%d}`, done+1))
}

// await waits until the page is in a state, and returns that.
func (b *browser) await(what string, ok func(pageState) bool) (state pageState) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		for _, line := range slices.Backward(strings.Split(b.Stdout(), "\n")) {
			if json.Unmarshal([]byte(line), &state) == nil {
				break
			}
		}
		if !ok(state) {
			return fmt.Errorf("waiting for %s: %+v", what, state)
		}
		return nil
	})
	return state
}

// shows waits until the page has some texts in order, and can be read whole on a desktop and on a phone.
func (b *browser) shows(picture string, parts ...string) (state pageState) {
	b.t.Helper()
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	text := regexp.MustCompile(strings.Join(parts, ".*"))
	b.await(text.String(), func(s pageState) bool { return text.MatchString(s.Text) && s.Points >= 3 })
	for _, width := range []int{390, 1200} {
		b.order(fmt.Sprint("width ", width))
		state = b.await("all to fit", func(s pageState) bool { return s.Width == width && s.Clipped == 0 && text.MatchString(s.Text) })
		if *screenshots != "" {
			b.order("shoot " + filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", picture, width)))
		}
	}
	if strings.ContainsAny(state.Text, "`") || strings.Contains(state.Text, "Failed to fetch") {
		b.t.Errorf("the page is not in plain words: %s", state.Text)
	}
	return state
}

func (b *browser) close() {
	_ = b.input.Close()
	result := b.Wait()
	if result.Code != 0 || strings.Contains(result.Stdout, "ALARM") || regexp.MustCompile(`"injected":[^0]`).MatchString(result.Stdout) {
		b.t.Errorf("the browser saw: %+v", result)
	}
}

func TestTheStatusPageOfAClusterInABrowser(t *testing.T) {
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
	page := openPage(t, url)
	page.shows("new", "Healthy", name, "No backup or DR stream", "Nothing has been flushed")

	c[0].Must("FLUSHALL")
	wantExit(t, c[0].CLI("backup", "start", "--continuous", "--wait", "--tag", tag, "--dest", "file://"+root+"/b", "--max-retained", "8MiB"), 0)
	pipelined(t, c[0], 18_114, func(i int) string { return fmt.Sprintf("SET %d v", i) })
	page.shows("healthy", "Healthy", "Epoch 1", "18,114", tag, "of 8.0 MiB", tag, "running", "flush 20", " UTC (", "default a began epoch 1")

	page.order("select #summary h1")
	c[1].Freeze()
	c[0].Must("SET", "k", "v")
	page.shows("partitioned", "problem", name, "Next:", "--name '"+name+"'", "unreachable")
	c[2].Freeze()
	if state := page.shows("isolated", "problems", "no quorum"); state.Selected != "Sluice a" || strings.Contains(state.Text, "Healthy") {
		t.Errorf("with a selection, the page shows %+v", state)
	}
	page.close()
}

func TestTheStatusPageOfALoneNodeInABrowser(t *testing.T) {
	t.Parallel()
	password := harness.File(t, userPassword)
	n := harness.NewNode(t, "a", "--allow-forget", "--password-file", password)
	n.Password = userPassword
	url := withHTTP(t, n)
	n.Start()
	page := openPage(t, url)
	n.Must("SYSTEM", "FORGETALL")
	page.shows("forgot", "Healthy", "Recent resets", "forget")

	n.Freeze()
	if state := page.shows("frozen", "has not answered since", "s old", "Unknown"); !strings.HasPrefix(state.Title, "No answer, ") {
		t.Errorf("the title is %q", state.Title)
	}
	n.Signal(syscall.SIGCONT)
	page.await("the title of a healthy node", func(s pageState) bool { return s.Title == "a · Sluice" })

	harness.WriteFile(t, password, "another password")
	n.Signal(syscall.SIGHUP)
	asked := page.shows("login", "needs you to log in again", "Log in")
	later := page.await("the figures to age", func(s pageState) bool { return regexp.MustCompile(`^Log in, ([5-9]|\d\d+) s old`).MatchString(s.Title) })
	if later.RefusedLogins != asked.RefusedLogins {
		t.Errorf("the page went on trying its password: %d refusals, then %d", asked.RefusedLogins, later.RefusedLogins)
	}
	page.close()
}
