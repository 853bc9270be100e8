package client

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"

	"github.com/sluicedb/sluice/node/internal/engine"
)

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// residentBytes returns false on a system without Linux's /proc.
func residentBytes() (uint64, bool) {
	var size, resident uint64
	text, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(text), &size, &resident)
	}
	return resident * uint64(os.Getpagesize()), err == nil
}

func cpuSection(*Service, Info) []string {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return nil
	}
	return []string{
		fmt.Sprintf("used_cpu_sys:%d.%06d", usage.Stime.Sec, usage.Stime.Usec),
		fmt.Sprintf("used_cpu_user:%d.%06d", usage.Utime.Sec, usage.Utime.Usec),
	}
}

// sizeLines gives a size twice, the second time as Redis rounds it for people.
func sizeLines(name string, bytes uint64) []string {
	human := fmt.Sprintf("%dB", bytes)
	for size, units := float64(bytes), "KMGTP"; size >= 1024 && units != ""; units = units[1:] {
		size /= 1024
		human = fmt.Sprintf("%.2f%c", size, units[0])
	}
	return []string{line(name, bytes), line(name+"_human", human)}
}

func memoryStats(c *Client, _ [][]byte) error {
	stats, heap := nodeInfo(c).Stats, heapBytes()
	var keys int64
	for _, count := range stats.ByDB {
		keys += count.Keys
	}
	c.out.Map(5)
	engine.IntField(&c.out, "peak.allocated", int64(c.service.meter.notePeak(heap)))
	engine.IntField(&c.out, "total.allocated", int64(heap))
	engine.IntField(&c.out, "overhead.total", max(int64(heap)-stats.CacheBytes, 0))
	engine.IntField(&c.out, "keys.count", keys)
	engine.IntField(&c.out, "dataset.bytes", stats.CacheBytes)
	return nil
}

func memoryPurge(c *Client, _ [][]byte) error {
	debug.FreeOSMemory()
	return c.ctx.OK(nil)
}
