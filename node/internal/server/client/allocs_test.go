// The race detector makes code allocate that otherwise does not.
//go:build !race

package client

import (
	"testing"
)

func TestCommonCommandsDoNotAllocate(t *testing.T) {
	c, _ := connect(t)
	batch := parse(t, "gcount inc k 1", "GCOUNT GET k", "PNCOUNT DEC k 5", "PING", "SET s value", "SET e value EX 100", "GET s", "INCR n", "HSET h f v", "HGET h f", "SADD t m", "ZADD z 1 m")
	allocs := testing.AllocsPerRun(1000, func() {
		c.Run(batch, 0, false)
		c.out.Reset()
	})
	if allocs != 0 {
		t.Errorf("%v allocations a batch", allocs)
	}
}
