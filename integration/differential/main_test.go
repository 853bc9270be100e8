// Package differential sends the same seeded commands to Sluice and to a real
// redis-server, and compares the replies. Of the product it imports nothing.
package differential

import (
	"flag"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the commands")
	commands = flag.Int("commands", 40_000, "how many random commands to send, over all setups")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// setup is one way to run Sluice and to talk to both servers.
type setup struct {
	name     string
	protocol string
	disk     bool // with a tiny cache, and restarts
}

var setups = []setup{{"memory-resp2", "2", false}, {"memory-resp3", "3", false}, {"disk-resp2", "2", true}, {"disk-resp3", "3", true}}

func TestRandomCommands(t *testing.T) {
	harness.Tool(t, "redis-server")
	for i, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, s)
			r.play(newGenerator(*seed, uint64(i)), *commands/len(setups))
			t.Logf("%d replies compared, with those that read the state back; %d restarts", r.compared, r.restarts)
			if !t.Failed() && *commands/len(setups) >= enoughToCover {
				r.checkCoverage()
			}
		})
	}
}

func startSluice(t *testing.T, disk bool) *harness.Node {
	if disk {
		return harness.Start(t, "--allow-flush", harness.Disk, "--cache-size=64KiB")
	}
	return harness.Start(t, "--allow-flush")
}

// startRedis returns the address of a server that keeps nothing.
func startRedis(t *testing.T) string {
	port := strconv.Itoa(harness.FreePorts(t, 1))
	cmd := exec.CommandContext(t.Context(), harness.Tool(t, "redis-server"),
		"--bind", "127.0.0.1", "--port", port, "--save", "", "--appendonly", "no", "--dir", t.TempDir())
	harness.Launch(t, cmd).AwaitOutput("Ready to accept connections")
	return "127.0.0.1:" + port
}
