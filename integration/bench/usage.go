package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// memoryWatch samples a process's anonymous memory.
type memoryWatch struct {
	kilobytes atomic.Int64
	stop      context.CancelFunc
}

func watchMemory(pid int) *memoryWatch {
	ctx, stop := context.WithCancel(context.Background())
	w := &memoryWatch{stop: stop}
	go func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			w.kilobytes.Store(max(w.kilobytes.Load(), int64(anonymousMemory(pid)*1000)))
		}
	}()
	return w
}

func (w *memoryWatch) peak() (megabytes float64) { return float64(w.kilobytes.Load()) / 1000 }

// busy is the processor time that the server has used, with that of its children that have ended, such as Valkey's rewriters.
func (s *server) busy() time.Duration {
	const tick, userField = 10 * time.Millisecond, 11 // counted from the field after the name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.cmd.Process.Pid))
	var user, system, childUser, childSystem int64
	if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > userField {
		_, _ = fmt.Sscan(strings.Join(fields[userField:], " "), &user, &system, &childUser, &childSystem)
	}
	return time.Duration(user+system+childUser+childSystem) * tick
}

const (
	// restSpan is twice the longest pause between two steps of Sluice's checkpoint.
	restSpan = time.Second
	// memorySpan is how long a server has been idle when its memory at rest is read.
	memorySpan = 2500 * time.Millisecond
)

// awaitRest returns when the server has finished its work in the background.
func (s *server) awaitRest(ctx context.Context) error { return s.awaitIdle(ctx, restSpan) }

// awaitIdle returns as soon as the server has done next to nothing for a span.
func (s *server) awaitIdle(ctx context.Context, span time.Duration) error {
	const looks = 10 // in a span
	readings := []time.Duration{s.busy()}
	return poll(ctx, func() error {
		time.Sleep(span / looks)
		readings = append(readings[max(len(readings)-looks, 0):], s.busy())
		if len(readings) <= looks || readings[looks]-readings[0] > span/25 || s.info(ctx, "aof_rewrite_in_progress") > 0 {
			return fmt.Errorf("%s stays busy", s.args[0])
		}
		return nil
	})
}

// awaitCheckpoint returns when Sluice has finished its next one, and so dropped the log before it. That takes up to a minute.
func (s *server) awaitCheckpoint(ctx context.Context) error {
	before := s.info(ctx, "checkpoints")
	return poll(ctx, func() error {
		if s.isSluice(ctx) && s.info(ctx, "checkpoints") == before {
			return errors.New("no checkpoint has come")
		}
		return nil
	})
}
