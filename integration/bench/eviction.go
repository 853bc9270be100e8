package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	zipfKeys = 200_000
	// The hits are counted in the second half of the reads.
	zipfReads    = 1_000_000
	zipfPipeline = 200
	// Valkey's LRU clock counts whole seconds, so a faster load would leave it little to tell keys apart by.
	zipfRate = 40_000
	// The caches hold about a tenth of the keys.
	evictionCache = "4MiB"
)

// eviction compares hit rates. Valkey is given the memory in which it holds as many keys as Sluice does.
func (b *bench) eviction(ctx context.Context) error {
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
		var held int64 // by Sluice, which runs first
		sluice := func(s servers, note note) (err error) {
			held, err = s.readThrough(ctx, note, func() error { return nil })
			return err
		}
		valkey := func(s servers, note note) error {
			_, err := s.readThrough(ctx, note, func() error { return s[0].holdAbout(ctx, held) })
			return err
		}
		flags := []string{"--cache-size", evictionCache, "--maxmemory-policy", policy}
		err := b.contest(ctx, "A Zipf load on a cache with "+policy,
			contestant{"Sluice", b.sluiceOf(1, flags...), sluice},
			contestant{"Sluice, 3 nodes in turn", b.sluiceOf(3, flags...), sluice},
			contestant{"Valkey", valkeyOf(1, "--appendonly", "no", "--maxmemory", "3mb", "--maxmemory-policy", policy), valkey})
		if err != nil {
			return err
		}
	}
	return nil
}

func zipfKey(rank int) string { return fmt.Sprintf("key:%012d", rank) }

var zipfValue = strings.Repeat("x", 100)

// holdAbout moves Valkey's maxmemory towards that in which it holds so many keys.
func (s *server) holdAbout(ctx context.Context, keys int64) error {
	has, err := s.DBSize(ctx).Result()
	if err != nil {
		return err
	}
	perKey := s.info(ctx, "used_memory_dataset") / float64(has)
	memory := s.info(ctx, "used_memory") + perKey*float64(keys-has)
	return s.ConfigSet(ctx, "maxmemory", strconv.Itoa(int(memory))).Err()
}

// readThrough reads the same keys in every run, through each server in turn, and sets those that it misses.
// It calls tune now and then before the hits are counted, and returns how many keys are held in the end.
func (all servers) readThrough(ctx context.Context, note note, tune func() error) (held int64, err error) {
	popularity := newZipf(zipfKeys)
	random, names, hits := rand.New(rand.NewPCG(1, 1)), make([]string, zipfPipeline), 0
	pace := time.NewTicker(time.Second * zipfPipeline / zipfRate)
	defer pace.Stop()
	for round := range zipfReads / zipfPipeline {
		<-pace.C
		for i := range names {
			names[i] = zipfKey(popularity.draw(random))
		}
		found, err := all[round%len(all)].getOrSet(ctx, names)
		if err != nil {
			return 0, err
		}
		if round*zipfPipeline >= zipfReads/2 {
			hits += found
		} else if round%100 == 99 {
			if err := tune(); err != nil {
				return 0, err
			}
		}
	}
	held, err = all[0].DBSize(ctx).Result()
	note("hits, %", 100*float64(hits)/(zipfReads/2))
	note("keys held", float64(held))
	return held, err
}

func (s *server) getOrSet(ctx context.Context, names []string) (found int, err error) {
	values, err := s.MGet(ctx, names...).Result()
	if err != nil {
		return 0, err
	}
	_, err = s.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for i, value := range values {
			if value == nil {
				pipe.Set(ctx, names[i], zipfValue, 0)
			} else {
				found++
			}
		}
		return nil
	})
	return found, err
}
