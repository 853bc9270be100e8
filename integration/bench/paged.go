package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

const (
	pagedValue = 256 // bytes in each field
	pagedField = "field:__rand_int__"
)

// paged measures a hash of b.keys fields with a cache of a tenth of its size.
func (b *bench) paged(ctx context.Context) error {
	megabytes := max(b.keys*(pagedValue+64)/10>>20, 1)
	flags := disk("--cache-size", fmt.Sprint(megabytes, "MiB"), "--backup-root", "{dir}")
	rates := func(s servers, note note) error {
		watch := watchMemory(s[0].cmd.Process.Pid)
		defer watch.stop()
		began := time.Now()
		err := s[0].fillHash(ctx, b.keys)
		note("filling it, fields a second", float64(b.keys)/time.Since(began).Seconds())
		for _, command := range []string{"HGET h " + pagedField, "HSET h " + pagedField + " " + strings.Repeat("v", pagedValue)} {
			name, _, _ := strings.Cut(command, " ")
			err = errors.Join(err, b.stint(name, command, 16, &length{least: 2 * b.briefly}).run(ctx, s[0], note))
		}
		note("peak, MB", watch.peak())
		return err
	}
	return b.contest(ctx, fmt.Sprintf("A hash of %d fields of %d bytes, with a cache of %d MiB", b.keys, pagedValue, megabytes),
		contestant{"Sluice", b.sluiceOf(1, flags...), func(s servers, note note) error {
			if err := rates(s, note); err != nil {
				return err
			}
			return errors.Join(b.pagedRestore(ctx, s[0], flags, note), b.pagedPeer(ctx, s, flags, note))
		}},
		contestant{"Kvrocks", kvrocks("--rocksdb.block_cache_size", strconv.Itoa(megabytes)), rates})
}

// pagedPeer has a new node fill by state transfer, and then catch up from the log on writes that it has missed.
func (b *bench) pagedPeer(ctx context.Context, s servers, flags []string, note note) error {
	defer func() { s[1:].stop() }()
	if err := b.addSluice(ctx, &s, flags...); err != nil {
		return err
	}
	catchUp := func(what string, fields int) error {
		watch := watchMemory(s[1].cmd.Process.Pid)
		defer watch.stop()
		err := s[1].sync(ctx)
		note(what+", fields a second", float64(fields)/time.Since(s[1].began).Seconds())
		note(what+", peak MB", watch.peak())
		return errors.Join(err, s[1].expectFields(ctx, b.keys))
	}
	if err := catchUp("a new peer", b.keys); err != nil {
		return err
	}
	s[1].kill()
	missed := b.keys / 10
	_, _, err := s[0].load(ctx, "-P", "16", "-r", strconv.Itoa(b.keys), "-n", strconv.Itoa(missed), "HSET", "h", pagedField, strings.Repeat("w", pagedValue))
	if err := errors.Join(err, s[1].launch(ctx)); err != nil {
		return err
	}
	return catchUp("a peer's restart and catch-up", missed)
}

func (b *bench) pagedRestore(ctx context.Context, source *server, flags []string, note note) error {
	target, err := b.sluiceOf(1, flags...)(ctx)
	defer target.stop()
	if err == nil {
		err = b.command(ctx, "backup", "start", "--wait", "--dest", source.backupURL(), "--url", source.url()).Run()
	}
	if err != nil {
		return err
	}
	use, err := peaks(b.command(ctx, "restore", "--from", source.backupURL(), "--url", target[0].url()), target[0])
	note("a restore, fields a second", float64(b.keys)/use.took.Seconds())
	note("a restore, the node's peak MB", use.ofNode)
	note("a restore, the command's peak MB", use.ofCommand)
	return errors.Join(err, target[0].expectFields(ctx, b.keys))
}

func (s *server) expectFields(ctx context.Context, want int) error {
	if got, err := s.HLen(ctx, "h").Result(); err != nil || got != int64(want) {
		return errors.Join(fmt.Errorf("the hash has %d fields of %d", got, want), err)
	}
	return nil
}

// fillHash sets the fields that redis-benchmark names to random bytes, which no store can compress.
func (s *server) fillHash(ctx context.Context, fields int) (err error) {
	random, pipe := rand.NewChaCha8([32]byte{}), s.Pipeline()
	for i := 0; i < fields && err == nil; i++ {
		value := make([]byte, pagedValue)
		_, _ = random.Read(value)
		pipe.HSet(ctx, "h", fmt.Sprintf("field:%012d", i), value)
		if i%1000 == 999 || i == fields-1 {
			_, err = pipe.Exec(ctx)
		}
	}
	return err
}
