package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// setup is what a reader needs to judge a figure, or to take it again.
type setup struct {
	Date      string            `json:"date"`
	Machine   string            `json:"machine"`
	Versions  map[string]string `json:"versions"`
	Arguments []string          `json:"arguments"`
}

func (b *bench) describeSetup(ctx context.Context, args []string) setup {
	s := setup{
		Date: time.Now().UTC().Format(time.DateOnly),
		Machine: fmt.Sprintf("%d cores of %s, %.0f GiB, %s", runtime.NumCPU(), cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH),
			procBytes("/proc/meminfo", "MemTotal")/(1<<30), firstLine(ctx, "uname", "-sr")),
		Versions:  map[string]string{"checkout": firstLine(ctx, "git", "describe", "--always", "--dirty")},
		Arguments: args,
	}
	for name, program := range map[string]string{
		"Sluice": b.sluice, "Sluice" + otherBuild: b.against,
		"Valkey": "valkey-server", "Kvrocks": "kvrocks", "etcd": "etcd", "redis-benchmark": "redis-benchmark",
	} {
		s.Versions[name] = versionNumber.FindString(firstLine(ctx, program, "--version"))
	}
	maps.DeleteFunc(s.Versions, func(_, version string) bool { return version == "" })
	return s
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+\S*`)

// firstLine returns the start of what a program prints, which is nothing if it is not installed.
func firstLine(ctx context.Context, program string, args ...string) string {
	out, _ := exec.CommandContext(ctx, program, args...).Output()
	line, _, _ := strings.Cut(string(out), "\n")
	return line
}

// procField returns the value on the first line of a file that reads "name: value", or nothing.
func procField(file, name string) string {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// procBytes is procField for an amount of memory.
func procBytes(file, name string) float64 {
	kibibytes, _ := strconv.ParseFloat(strings.TrimSuffix(procField(file, name), " kB"), 64)
	return kibibytes * 1024
}
