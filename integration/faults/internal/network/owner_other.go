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

// owners maps the open TCP connections of some processes to their ids.
func owners(pids []int) map[portPair]int {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "lsof", "-nP", "-Fn", "-iTCP@127.0.0.1").Output()
	found, pid := map[portPair]int{}, -1
	for _, field := range strings.Fields(string(out)) {
		var ports portPair
		if digits, ok := strings.CutPrefix(field, "p"); ok {
			pid, _ = strconv.Atoi(digits)
		} else if _, err := fmt.Sscanf(field, "n127.0.0.1:%d->127.0.0.1:%d", &ports.from, &ports.to); err == nil && slices.Contains(pids, pid) {
			found[ports] = pid
		}
	}
	return found
}
