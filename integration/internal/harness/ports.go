package harness

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection or listener on port 0 takes one while its node is restarting.
const firstPort, portCount = 20000, 12000

// ports is what this process has reserved. Other test processes are kept off
// by a lock on one byte of a shared file for each port, which ends with the process.
var ports struct {
	sync.Mutex
	locks *os.File
	taken [portCount]bool
	next  int
}

// FreePorts reserves n consecutive loopback ports for the rest of the test,
// and returns the first.
func FreePorts(t testing.TB, n int) int {
	t.Helper()
	ports.Lock()
	defer ports.Unlock()
	if ports.locks == nil {
		path := filepath.Join(os.TempDir(), fmt.Sprintf("sluice-test-ports-%d.lock", os.Getuid()))
		locks, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		ports.locks = locks
	}
	run := 0
	for range portCount {
		i := ports.next
		ports.next = (i + 1) % portCount
		if i == 0 {
			run = 0
		}
		if !reserve(t, i) {
			run = 0
			continue
		}
		run++
		if run == n {
			return firstPort + i - n + 1
		}
	}
	t.Fatalf("there are no %d free ports in a row", n)
	return 0
}

func reserve(t testing.TB, i int) bool {
	lock := syscall.Flock_t{Type: syscall.F_WRLCK, Start: int64(i), Len: 1}
	if ports.taken[i] || syscall.FcntlFlock(ports.locks.Fd(), syscall.F_SETLK, &lock) != nil {
		return false
	}
	// A child forked meanwhile would hold the trial socket open until its exec,
	// so Launch takes the same mutex.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: firstPort + i})
	if err != nil || listener.Close() != nil {
		return false
	}
	ports.taken[i] = true
	t.Cleanup(func() {
		ports.Lock()
		defer ports.Unlock()
		ports.taken[i] = false
	})
	return true
}
