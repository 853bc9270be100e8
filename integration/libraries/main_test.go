// Package libraries runs unmodified client libraries against Sluice, and against Valkey as the control.
// Their programs are in testdata, and in ../apps/_node. Each gets three URLs, and spreads its connections over them.
package libraries

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const password = "for-the-application"

// servers is what a library runs against.
type servers struct {
	addrs   [3]string
	cluster harness.Cluster // nil for Valkey
}

func urlOf(addr string) string { return "redis://:" + password + "@" + addr + "/0" }

func (s servers) urls() []string {
	return []string{urlOf(s.addrs[0]), urlOf(s.addrs[1]), urlOf(s.addrs[2])}
}

func startValkey(t *testing.T) servers {
	port := strconv.Itoa(harness.FreePorts(t, 1))
	cmd := exec.Command(harness.Tool(t, "valkey-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir(), "--requirepass", password)
	harness.Launch(t, cmd).AwaitOutput("Ready to accept connections")
	addr := "127.0.0.1:" + port
	return servers{addrs: [3]string{addr, addr, addr}}
}

// sluice gives applications the user default, which is not the admin.
func sluice(size int) func(*testing.T) servers {
	return func(t *testing.T) (s servers) {
		const admin = "for-the-operator"
		// The waits are long enough for a busy test machine.
		s.cluster = harness.NewCluster(t, size, harness.Disk, "--election-time=1", "--site-wait=5",
			"--password-file", harness.File(t, password), "--admin-password-file", harness.File(t, admin))
		for _, n := range s.cluster {
			n.User, n.Password = "admin", admin
		}
		s.cluster.Start()
		for i := range s.addrs {
			s.addrs[i] = s.cluster[i%size].ClientAddr()
		}
		return s
	}
}

// program is one in another language.
type program func(t *testing.T, args ...string) *exec.Cmd

// python is Debian's, which finds that package.
func python(file, module string) program {
	return func(t *testing.T, args ...string) *exec.Cmd {
		const python = "/usr/bin/python3"
		if _, err := os.Stat("/usr/lib/python3/dist-packages/" + module); err != nil {
			harness.Missing(t, "Python's "+module)
		}
		return exec.Command(python, append([]string{"-B", "-u", filepath.Join("testdata", file)}, args...)...)
	}
}

func node(file string) program {
	return func(t *testing.T, args ...string) *exec.Cmd {
		if _, err := os.Stat("../apps/_node/node_modules/bullmq"); err != nil {
			harness.Missing(t, "what 'npm ci --prefix integration/apps/_node' fetches")
		}
		return exec.Command(harness.Tool(t, "node"), append([]string{filepath.Join("../apps/_node", file)}, args...)...)
	}
}

func sidekiq(t *testing.T, args ...string) *exec.Cmd {
	harness.Tool(t, "sidekiq")
	return exec.Command(harness.Tool(t, "ruby"), append([]string{"testdata/with_sidekiq.rb"}, args...)...)
}

// onEach runs a test against Valkey, one node and three.
func onEach(t *testing.T, test func(*testing.T, func() servers)) {
	for name, start := range map[string]func(*testing.T) servers{"valkey": startValkey, "one node": sluice(1), "three nodes": sluice(3)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func() servers { return start(t) })
		})
	}
}

func TestLibraries(t *testing.T) {
	for name, p := range map[string]program{
		"django-redis": python("with_django.py", "django_redis"), "channels-redis": python("with_channels.py", "channels_redis"),
		"Celery": python("with_celery.py", "celery"), "RQ": python("with_rq.py", "rq"), "Sidekiq": sidekiq, "BullMQ": node("bullmq.js"),
		"Socket.IO": node("socketio.js"), "connect-redis": node("session.js"), "redlock": node("redlock.js"),
		"rate-limiter-flexible": node("limiter.js"), "rate-limit-redis": node("ratelimit.js"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEach(t, func(t *testing.T, start func() servers) {
				cmd := p(t)
				cmd.Args = append(cmd.Args, start().urls()...)
				if result := harness.Launch(t, cmd).Wait(); result.Code != 0 || !strings.Contains(result.Stdout, "passed\n") {
					t.Fatalf("status %d", result.Code)
				}
			})
		})
	}
}
