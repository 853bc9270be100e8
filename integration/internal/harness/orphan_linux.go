package harness

import "syscall"

// dieWithTests keeps a test binary that times out or is killed from leaving nodes behind.
func dieWithTests() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
