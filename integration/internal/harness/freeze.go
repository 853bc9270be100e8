package harness

import (
	"errors"
	"syscall"
)

// Freeze is SIGSTOP. It returns once every thread has stopped; the signal alone
// leaves the process time to answer a little more.
func (n *Node) Freeze() {
	n.t.Helper()
	n.Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	err := error(syscall.EINTR)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(n.PID(), &status, syscall.WUNTRACED, nil)
	}
	if err != nil || status.Exited() {
		n.t.Fatalf("%s did not stop: %v, status %#x", n.Name, err, status)
	}
}
