package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"

	"github.com/sluicedb/sluice/node/admin"
)

var transferBytes = regexp.MustCompile(`applying a state transfer.* bytes=(\d+)`)

// resync measures what refilling an empty node costs, and what clients of the
// node that serves it feel while that happens without pause.
func (b *bench) resync(ctx context.Context) error {
	source, err := b.startSluice(ctx, "--disk-dir", "{dir}/data", "--log-retention", "16MiB")
	if err != nil {
		return err
	}
	defer source.stop()
	if err := source.fill(ctx, b.keys); err != nil {
		return err
	}
	// Until the log has been trimmed, it would serve the refill instead of a transfer.
	if err := poll(ctx, func() error { return source.logBelow(ctx, 16<<20) }); err != nil {
		return err
	}
	var seconds, megabytes samples
	for range b.runs {
		took, size, err := b.join(ctx, source)
		if err != nil {
			return err
		}
		seconds, megabytes = append(seconds, took.Seconds()), append(megabytes, size/1e6)
	}
	b.print(fmt.Sprintf("Resync of %d MVREG keys with 64 random bytes each, from start to all keys applied", b.keys),
		fmt.Sprintf("  %s s, %s MB sent", seconds.show("%.2f"), megabytes.show("%.1f")), "")
	return b.storm(ctx, source)
}

func (s *server) fill(ctx context.Context, keys int) error {
	random, pipe := rand.NewChaCha8([32]byte{}), s.Pipeline()
	for i := range keys {
		value := make([]byte, 64)
		_, _ = random.Read(value)
		if pipe.Do(ctx, "MVREG", "SET", fmt.Sprintf("key:%012d", i), value); pipe.Len() < 1000 && i+1 < keys {
			continue
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) logBelow(ctx context.Context, limit int) error {
	info := s.InfoMap(ctx)
	for _, section := range info.Val() {
		if size, err := strconv.Atoi(section["log_bytes"]); err == nil && size < limit {
			return nil
		}
	}
	return errors.Join(errors.New("the log has not been trimmed"), info.Err())
}

func (s *server) status(ctx context.Context) (status admin.Status, err error) {
	text, err := s.Do(ctx, "SYSTEM", "STATUS").Text()
	if err != nil {
		return status, err
	}
	return status, json.Unmarshal([]byte(text), &status)
}

func (b *bench) join(ctx context.Context, source *server) (took time.Duration, size float64, err error) {
	began := time.Now()
	s, err := b.startSluice(ctx, "--disk-dir", "{dir}/data", "--seed-addrs", source.addr)
	if err != nil {
		return 0, 0, err
	}
	defer s.stop()
	if err := poll(ctx, func() error { return s.Do(ctx, "SYSTEM", "SYNC", 60_000).Err() }); err != nil {
		return 0, 0, err
	}
	took = time.Since(began)
	status, err := s.status(ctx)
	match := transferBytes.FindStringSubmatch(s.output())
	if err != nil || match == nil {
		return 0, 0, errors.Join(err, errors.New("the node was not filled by a state transfer"))
	}
	size, err = strconv.ParseFloat(match[1], 64)
	return took, size, errors.Join(err, source.Do(ctx, "SYSTEM", "REMOVE", status.Name).Err())
}

func (b *bench) storm(ctx context.Context, source *server) error {
	peer, err := b.startSluice(ctx, "--seed-addrs", source.addr, "--allow-forget", "--forget-interval", "0")
	if err != nil {
		return err
	}
	defer peer.stop()
	if err := poll(ctx, func() error { return peer.Do(ctx, "SYSTEM", "SYNC", 60_000).Err() }); err != nil {
		return err
	}
	b.print("Reads from the serving node, 10 clients, no pipeline")
	read := func(when string) error {
		rate, p99, err := source.load(ctx, "-c", "10", "-r", strconv.Itoa(b.keys), "-n", "400000", "MVREG", "GET", "key:__rand_int__")
		b.print(fmt.Sprintf("  %-36s %.0f a second, p99 %.2f ms", when, rate, p99))
		return err
	}
	if err := read("at rest"); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- read("while a peer forgets without pause") }()
	for len(done) == 0 && err == nil {
		err = peer.Do(ctx, "SYSTEM", "FORGETALL").Err()
	}
	return errors.Join(err, <-done)
}
