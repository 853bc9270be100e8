//go:build !linux

package harness

import "syscall"

// dieWithTests can do nothing here: only Linux ties a child's life to its parent's.
func dieWithTests() *syscall.SysProcAttr { return nil }
