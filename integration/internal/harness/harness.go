// Package harness runs real sluice processes on loopback for black-box tests.
// Of the product it may import node/admin only.
//
//	c := harness.StartCluster(t, 3, harness.Disk, "--allow-flush")
//	c[0].Must("GCOUNT", "INC", "k", 1)
//	c[1].Await("1", "GCOUNT", "GET", "k")
//
// Processes end with their test. A test fails if one of them reported a data
// race or a panic, and a failed test shows what they printed.
package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

// Patience is how long any wait lasts before it fails a test. It is far more
// than anything should take, so that a busy machine fails nothing.
const Patience = 60 * time.Second

var underTest string // the path of the binary

// Main runs a package's tests against $SLUICE_BIN, or else against a binary
// that it builds. It returns the status for TestMain to exit with.
func Main(m *testing.M) int {
	logging.Disable()
	if err := hideCloudCredentials(); err != nil {
		fmt.Fprintln(os.Stderr, "cannot set the environment:", err)
		return 1
	}
	underTest = os.Getenv("SLUICE_BIN")
	if underTest != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "sluice-test-")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		underTest = filepath.Join(dir, "sluice")
		build := exec.CommandContext(context.Background(), "go", "build", "-pgo=off", "-o", underTest, "github.com/sluicedb/sluice")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot build sluice:", err)
		return 1
	}
	return m.Run()
}

// Rounds is how often a test repeats itself: n times, or under -short a fifth as often. The race
// detector runs with -short, and finds nothing in the later rounds that the first would not show.
func Rounds(n int) int {
	if testing.Short() {
		return n / 5
	}
	return n
}

// Eventually polls check until it returns nil. If Patience runs out first, it
// fails the test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Tool returns the path of another program. Without it the test is skipped,
// except in CI, where nothing may go untested.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Released returns the binary of the last release, which .ci/run builds from git and names
// in $RELEASED_SLUICE. Without it the test is skipped, as by Tool.
func Released(t testing.TB) string {
	t.Helper()
	path := os.Getenv("RELEASED_SLUICE")
	if path == "" {
		Missing(t, "the last release (see `make upgrade`)")
	}
	return path
}

// Missing skips a test for want of something, or fails it in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed", what)
	}
	t.Skipf("%s is not installed", what)
}

// File writes a new private file and returns its path.
func File(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	WriteFile(t, path, content)
	return path
}

// WriteFile replaces the content of a file.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
