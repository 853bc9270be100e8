package cluster

import "syscall"

// childAttributes keeps Ctrl-C from reading as five crashes, and a killed rig from leaving nodes behind.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
