package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const shownOutput = 16 << 10 // of each stream, when a test fails

var crashReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

// Process is one run of a program.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Result is what a finished process left.
type Result struct {
	Stdout, Stderr string
	Code           int // -1 if a signal killed it
}

// Command prepares a run of sluice that no SLUICE_ variable of the caller's reaches.
func Command(args ...string) *exec.Cmd { return CommandOf(underTest, args...) }

// CommandOf is Command for another build of sluice.
func CommandOf(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLUICE_") })
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Run runs sluice to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Launch(t, Command(args...)).Wait()
}

// Launch starts cmd, captures its output, and kills it when the test ends.
func Launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &p.stdout, &p.stderr, dieWithTests()
	ports.Lock()
	err := cmd.Start()
	ports.Unlock()
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(p.finish)
	return p
}

func (p *Process) finish() {
	p.Kill()
	stderr := p.Stderr()
	if at := crashReport.FindStringIndex(stderr); at != nil {
		p.t.Errorf("%v:\n%.*s", p.cmd.Args, shownOutput, stderr[at[0]:])
	}
	if p.t.Failed() {
		p.t.Logf("%v (%v)\n--- stdout\n%s--- stderr\n%s", p.cmd.Args[1:], p.cmd.ProcessState, tail(p.Stdout()), tail(stderr))
	}
}

func tail(s string) string { return s[max(0, len(s)-shownOutput):] }

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what has been printed there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what has been printed there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// AwaitOutput waits for a match on stdout or stderr, and returns it followed by its groups.
func (p *Process) AwaitOutput(pattern string) (match []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	Eventually(p.t, func() error {
		p.t.Helper()
		running := p.Running()
		match = re.FindStringSubmatch(p.Stdout() + p.Stderr())
		if match != nil {
			return nil
		}
		if !running {
			p.t.Fatalf("%v exited without printing %q", p.cmd.Args[1:], pattern)
		}
		return fmt.Errorf("%v has not printed %q", p.cmd.Args[1:], pattern)
	})
	return match
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may be gone already
	<-p.exited
}

// Wait waits for the process to exit by itself.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%v is still running after %v", p.cmd.Args[1:], Patience)
	}
	return Result{p.Stdout(), p.Stderr(), p.cmd.ProcessState.ExitCode()}
}

// output is a buffer that may be read while a process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
