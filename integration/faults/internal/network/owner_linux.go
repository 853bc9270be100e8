package network

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// dialer returns which of pids holds the connection from one loopback port to another, or -1.
func dialer(pids []int, from, to int) int {
	table, _ := os.ReadFile("/proc/net/tcp")
	local, remote := fmt.Sprintf(":%04X", from), fmt.Sprintf(":%04X", to)
	for line := range strings.Lines(string(table)) {
		if !strings.Contains(line, local) {
			continue
		}
		const inode = 9
		if f := strings.Fields(line); len(f) > inode && f[inode] != "0" && strings.HasSuffix(f[1], local) && strings.HasSuffix(f[2], remote) {
			return slices.IndexFunc(pids, func(pid int) bool { return holds(pid, "socket:["+f[inode]+"]") })
		}
	}
	return -1
}

func holds(pid int, file string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return target == file
	})
}
