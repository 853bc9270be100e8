//go:build !linux

package server

import "errors"

// loop needs epoll. Elsewhere each connection stays with its own goroutine.
type loop struct{}

func newLoop() (*loop, error)     { return nil, errors.ErrUnsupported }
func (*loop) nudge(int)           {}
func (*loop) close()              {}
func (*loop) host(*conn, int) int { return 0 }
