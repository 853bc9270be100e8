package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

const changedKeys = 1000

// resync measures what filling a new node costs, and what clients of the node that serves it feel.
func (b *bench) resync(ctx context.Context) error {
	join := func(add func(*servers) error, synced func(*server, context.Context) error) func(servers, note) error {
		return func(s servers, note note) error {
			if err := errors.Join(s[0].fill(ctx, b.keys), s[0].awaitRest(ctx)); err != nil {
				return err
			}
			defer func() { s[1:].stop() }()
			if err := add(&s); err != nil {
				return err
			}
			err := errors.Join(synced(s[1], ctx), s[1].awaitKeys(ctx, b.keys))
			note("seconds", time.Since(s[1].began).Seconds())
			note("MB received", (s[1].info(ctx, "cluster_received_bytes")+s[1].info(ctx, "total_net_repl_input_bytes"))/1e6)
			return err
		}
	}
	return errors.Join(
		b.contest(ctx, fmt.Sprintf("From the start of a new node until it has %d keys", b.keys),
			contestant{"Sluice", b.sluiceOf(1, onDisk...), join(func(s *servers) error { return b.addSluice(ctx, s, onDisk...) }, (*server).sync)},
			contestant{"Valkey", valkeyOf(1), join(func(s *servers) error { return addValkey(ctx, s) }, (*server).awaitPrimary)}),
		b.contest(ctx, "Reads by 10 clients with no pipeline, from a node whose memory-only peer forgets",
			contestant{"Sluice", b.sluiceOf(1, onDisk...), func(s servers, note note) error { return b.storm(ctx, s, note) }}))
}

func (b *bench) storm(ctx context.Context, s servers, note note) error {
	defer func() { s[1:].stop() }()
	if err := errors.Join(s[0].fill(ctx, b.keys), b.addSluice(ctx, &s, "--allow-forget", "--forget-interval", "0")); err != nil {
		return err
	}
	read := func(when string) error {
		rate, p99, err := s[0].load(ctx, "-c", "10", "-r", strconv.Itoa(b.keys), "-n", "150000", "-t", "get")
		note(when+", a second", rate)
		note(when+", p99 ms", p99)
		return err
	}
	err := errors.Join(s[1].sync(ctx), read("never"))
	done := make(chan error, 1)
	go func() { done <- read("without pause") }()
	for len(done) == 0 && err == nil {
		err = s[1].Do(ctx, "SYSTEM", "FORGETALL").Err()
	}
	return errors.Join(err, <-done)
}

// catchUp counts all that a node receives after it has missed a few writes.
func (b *bench) catchUp(ctx context.Context) error {
	run := func(byTransfer bool) func(servers, note) error {
		return func(s servers, note note) error {
			// Random rewrites scatter the live dots, as real use does, and so make their bitmap large.
			err := s[0].fill(ctx, b.keys)
			_, _, loadErr := s[0].load(ctx, "-t", "set", "-d", "64", "-P", "16", "-r", strconv.Itoa(b.keys), "-n", strconv.Itoa(b.keys))
			if err := errors.Join(err, loadErr, s[0].sync(ctx)); err != nil {
				return err
			}
			s[1].kill()
			err = s[0].fill(ctx, changedKeys)
			for i := 0; byTransfer && i < 400 && err == nil; i++ { // the same keys, until the log has lost the first
				err = s[0].fill(ctx, changedKeys)
			}
			if err := errors.Join(err, s[0].awaitRest(ctx), s[1].launch(ctx), s[1].sync(ctx)); err != nil {
				return err
			}
			if (s[1].info(ctx, "transfer_received_bytes") > 0) != byTransfer {
				return errors.New("it caught up the other way")
			}
			note("MB received", s[1].info(ctx, "cluster_received_bytes")/1e6)
			return nil
		}
	}
	return b.contest(ctx, fmt.Sprintf("Catching up on %d changed keys of %d", changedKeys, b.keys),
		contestant{"from the log", b.sluiceOf(2, onDisk...), run(false)},
		contestant{"by state transfer", b.sluiceOf(2, disk("--log-retention", "16MiB")...), run(true)})
}
