package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const idleTime = 3 * time.Second

// scale runs every node on this one machine, so its times grow faster than a real cluster's.
func (b *bench) scale(ctx context.Context) error {
	run := func(s servers, note note) error {
		for _, node := range s { // so that the vectors have their full length
			if err := node.Incr(ctx, "k").Err(); err != nil {
				return err
			}
		}
		if err := s[0].sync(ctx); err != nil {
			return err
		}
		sent := func() (bytes float64) {
			for _, node := range s {
				bytes += node.info(ctx, "cluster_sent_bytes")
			}
			return bytes
		}
		before, began := sent(), time.Now()
		time.Sleep(idleTime)
		note("kB a second that an idle node sends", (sent()-before)/time.Since(began).Seconds()/float64(len(s))/1000)
		visible, spreadErr := medianTime(100, func() error { return spread(ctx, s[0], s[1:]) })
		note("a write visible on all, ms", visible)
		flush, flushErr := medianTime(30, func() error { return s[0].FlushAll(ctx).Err() })
		note("FLUSHALL, ms", flush)
		return errors.Join(spreadErr, flushErr)
	}
	var contestants []contestant
	for _, nodes := range []int{3, 9, 25} {
		contestants = append(contestants, contestant{fmt.Sprintf("%d nodes", nodes), b.sluiceOf(nodes, disk("--allow-flush")...), run})
	}
	return b.contest(ctx, "Larger clusters", contestants...)
}
