// Package differential sends the same seeded commands to Sluice and to a real
// redis-server, and compares the replies. Of the product it imports nothing.
package differential

import (
	"flag"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the commands")
	commands = flag.Int("commands", 40_000, "how many random commands to send, over all setups")
)

// The servers that Sluice is compared with. Valkey is for the commands that Redis 7.4 does not have.
const (
	redisServer  = "redis-server-7.4"
	valkeyServer = "valkey-server"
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
	harness.Tool(t, redisServer)
	for i, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, s, redisServer)
			r.play(newGenerator(*seed, uint64(i)), *commands/len(setups))
			t.Logf("%d replies compared, with those that read the state back; %d restarts", r.compared, r.restarts)
			if !t.Failed() && *commands/len(setups) >= enoughToCover {
				r.checkCoverage()
			}
		})
	}
}

func TestCommandsOfValkey(t *testing.T) {
	t.Parallel()
	r, g := newRun(t, setups[0], valkeyServer), newGenerator(*seed, 0)
	for ; r.sent < *commands/10 && r.failures < maxFailures; r.sent++ {
		r.do(step{0, g.command(valkeyForms)})
		r.now(slices.Concat(command{"HPEXPIRETIME", g.word("hash"), "FIELDS", strconv.Itoa(len(members))}, members))
		r.startAfreshIfDiverged()
	}
	for _, name := range onlyInValkey {
		if !r.succeeded[name] {
			t.Errorf("%s never succeeded", name)
		}
	}
}

func startSluice(t *testing.T, disk bool) *harness.Node {
	if disk {
		return harness.Start(t, "--allow-flush", harness.Disk, "--cache-size=64KiB")
	}
	return harness.Start(t, "--allow-flush")
}

// startRedis returns the address of a server that keeps nothing.
func startRedis(t *testing.T) string { return startServer(t, redisServer) }

func startServer(t *testing.T, program string) string {
	port := strconv.Itoa(harness.FreePorts(t, 1))
	cmd := exec.CommandContext(t.Context(), harness.Tool(t, program),
		"--bind", "127.0.0.1", "--port", port, "--save", "", "--appendonly", "no", "--locale-collate", "C", "--dir", t.TempDir())
	harness.Launch(t, cmd).AwaitOutput("Ready to accept connections")
	return "127.0.0.1:" + port
}
