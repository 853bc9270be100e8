//go:build !linux

package network

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// dialer returns which of pids holds the connection from one loopback port to another, or -1.
func dialer(pids []int, from, to int) int {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "lsof", "-nP", "-Fn", fmt.Sprintf("-iTCP:%d", from)).Output()
	pid := -1
	for _, field := range strings.Fields(string(out)) {
		if digits, ok := strings.CutPrefix(field, "p"); ok {
			pid, _ = strconv.Atoi(digits)
		} else if field == fmt.Sprintf("n127.0.0.1:%d->127.0.0.1:%d", from, to) {
			return slices.Index(pids, pid)
		}
	}
	return -1
}
