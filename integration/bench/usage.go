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

// busy is the processor time that the server has used.
func (s *server) busy() time.Duration {
	const tick, userField = 10 * time.Millisecond, 11 // counted from the field after the name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.cmd.Process.Pid))
	var user, system int64
	if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > userField+1 {
		_, _ = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
	}
	return time.Duration(user+system) * tick
}

// awaitRest returns when the server has finished its work in the background.
func (s *server) awaitRest(ctx context.Context) error {
	const span = 2500 * time.Millisecond // a checkpoint of Sluice goes on resting for two seconds after a load
	return poll(ctx, func() error {
		before := s.busy()
		time.Sleep(span)
		if s.busy()-before > span/25 {
			return fmt.Errorf("%s stays busy", s.args[0])
		}
		return nil
	})
}

// awaitCheckpoint returns when Sluice has finished its next one, and so dropped the log before it. That takes up to a minute.
func (s *server) awaitCheckpoint(ctx context.Context) error {
	before := s.info(ctx, "checkpoints")
	return poll(ctx, func() error {
		if s.info(ctx, "goroutines") > 0 && s.info(ctx, "checkpoints") == before { // only Sluice has any
			return errors.New("no checkpoint has come")
		}
		return nil
	})
}
