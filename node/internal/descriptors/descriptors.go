// Package descriptors divides the process's limit on open files among the three ports, so that
// whatever connects to them leaves storage its part. It imports the standard library only.
package descriptors

import (
	"math"
	"syscall"
)

// Shares is the most descriptors that each use may hold at once.
type Shares struct {
	Limit    int // of the process
	Storage  int // kept back for data, Raft, backups and the runtime, which may also use what the ports do not
	Cluster  int // connections on the cluster port, in both directions
	HTTP     int
	Refusals int // clients that are being told that there is no room
	Clients  int
}

// Divide shares out the limit of this process. Go has already raised it as far as it may go.
func Divide() Shares {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return divide(int(min(limit.Cur, math.MaxInt32)))
}

func divide(limit int) Shares {
	part := func(divisor, least, most int) int { return min(max(limit/divisor, least), most) }
	s := Shares{Limit: limit, Storage: 32 + part(4, 16, 2048), Cluster: part(8, 48, 4096), HTTP: part(16, 4, 256), Refusals: part(32, 2, 64)}
	s.Clients = max(limit-s.Storage-s.Cluster-s.HTTP-s.Refusals, 4)
	return s
}
