package server

import (
	"runtime"
	"sync"
)

// loops is a server's loops, which start when they are first needed.
type loops struct {
	mu   sync.Mutex
	all  []*loop
	turn int
}

// newLoops leaves half the processors to the kernel's side of the sockets, to checkpoints and to peers.
func newLoops() *loops {
	return &loops{all: make([]*loop, runtime.GOMAXPROCS(0)/2)}
}

// next returns nil if there is no loop to be had.
func (ls *loops) next() *loop {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if len(ls.all) == 0 {
		return nil
	}
	ls.turn = (ls.turn + 1) % len(ls.all)
	if ls.all[ls.turn] == nil {
		ls.all[ls.turn], _ = newLoop() // without one, the connection is served all the same
	}
	return ls.all[ls.turn]
}

func (ls *loops) close() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.all {
		if l != nil {
			l.close()
		}
	}
	ls.all = nil
}
