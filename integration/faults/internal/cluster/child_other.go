//go:build !linux

package cluster

import "syscall"

// childAttributes keeps Ctrl-C from reading as five crashes.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
