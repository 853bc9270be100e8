package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestLabObeysItsConsole(t *testing.T) {
	t.Parallel()
	lab, input := launchWithInput(t, harness.Command("lab", "--json", "--port", "0", "--dir", t.TempDir()))
	var ready struct {
		URLs  []string
		Pages []string `json:"status_urls"`
	}
	if err := json.Unmarshal([]byte(lab.AwaitOutput(`^\{.*\n`)[0]), &ready); err != nil {
		t.Fatal(err)
	}
	answers := 0
	say := func(line string, want ...string) {
		t.Helper()
		answers++
		_, _ = fmt.Fprintln(input, line)
		wantText(t, fmt.Sprintf("the answer to %.40s", line), lab.AwaitOutput(fmt.Sprintf(`^(?:.*\n){%d}(.*)\n`, answers))[1], want...)
	}
	const ok, refused = `"ok":true`, `"ok":false`
	first, last := dialURL(t, ready.URLs[0]), dialURL(t, ready.URLs[2])

	say("isolate node3", ok, `"side":1`)
	wantText(t, "both sides take writes", first.Do("INCRBY", "k", "10")+last.Do("INCRBY", "k", "1"), ":10\r\n:1\r\n")
	awaitHTTP(t, ready.Pages[2]+"/metrics", "sluice_has_leader 0")
	wantText(t, "a flush in the partition", first.Do("FLUSHALL"), "-UNAVAILABLE", "node3")
	say("\uFEFF HEAL\r", ok)
	wantText(t, "after healing", last.Do("SYSTEM", "SYNC", "0")+last.Do("GET", "k"), "+OK\r\n$2\r\n11\r\n")

	say("stop 2, 3", ok, `"running":false`)
	wantText(t, "the stopped node's client", last.Rest()+".", ".")
	wantText(t, "a write without a quorum", first.Do("INCR", "k"), ":12")
	say("start 3 2", ok)
	last = dialURL(t, ready.URLs[2])
	wantText(t, "after the restart", last.Do("SYSTEM", "SYNC", "0")+last.Do("GET", "k"), "+OK\r\n$2\r\n12\r\n")

	say("mode 0 local", ok, `"modes":["local","ordered"`)
	say("mode 0 eventual", refused, "ordered, strict or local")
	say("stop 1 4", refused, "node1 to node3")
	say("isolate 1 2 3", refused, "one at a time")
	say("stop", refused, "name a node")
	say("isolat 1", refused, "isolate")
	say(strings.Repeat("x", 100_000), refused, "unknown command")
	wantText(t, "after the refusals", first.Do("PING"), "+PONG")

	_ = input.Close()
	wantText(t, "after the end of input", first.Do("FLUSHALL"), "+OK")
	lab.Signal(syscall.SIGINT)
	wantExit(t, lab.Wait(), 0)
}

func TestLabTakesAFolderBackupWithTheCommandThatItPrints(t *testing.T) {
	t.Parallel()
	scratch := filepath.Join(t.TempDir(), "with space")
	if err := os.Mkdir(scratch, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, flags := range [][]string{nil, {"--dir", scratch}} {
		cmd := harness.Command(append([]string{"lab", "--nodes", "1", "--port", "0"}, flags...)...)
		cmd.Env = append(cmd.Env, "TMPDIR="+scratch)
		lab := harness.Launch(t, cmd)
		printed := lab.AwaitOutput(`sluice backup start --wait --dest '(.*)' --url (.*)\n`)
		dest, url := printed[1], printed[2]
		wantText(t, "a write", dialURL(t, url).Do("SET", "k", "v"), "+OK")
		wantExit(t, harness.Run(t, "backup", "start", "--wait", "--dest", dest, "--url", url), 0)
		lab.Signal(syscall.SIGINT)
		wantExit(t, lab.Wait(), 0)

		n := harness.StartCluster(t, 1)[0] // the backup outlasts the lab
		wantExit(t, n.CLI("restore", "--from", dest, "--yes"), 0)
		n.Expect("v", "GET", "k")
	}
}
