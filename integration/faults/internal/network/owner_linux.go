package network

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// owners maps the open TCP connections of some processes to their ids.
func owners(pids []int) map[portPair]int {
	holders := map[string]int{}
	for _, pid := range pids {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		files, _ := os.ReadDir(dir) // it may be dead
		for _, file := range files {
			target, _ := os.Readlink(dir + file.Name())
			holders[target] = pid
		}
	}
	port := func(address string) int {
		_, digits, _ := strings.Cut(address, ":")
		number, _ := strconv.ParseUint(digits, 16, 16)
		return int(number)
	}
	const local, remote, inode = 1, 2, 9
	found := map[portPair]int{}
	table, _ := os.ReadFile("/proc/net/tcp")
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > inode {
			if pid, ours := holders["socket:["+f[inode]+"]"]; ours {
				found[portPair{port(f[local]), port(f[remote])}] = pid
			}
		}
	}
	return found
}
