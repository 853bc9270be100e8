package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	pacedRate = 20_000 // writes a second
	pacedTime = 8 * time.Second

	noStream = "no stream"
)

func (s *server) url() string { return "redis://127.0.0.1:" + s.port }

func (s *server) backupURL() string { return "file://" + s.dir + "/backup" }

func (b *bench) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.sluice, append(args, "--yes", "--json")...)
	cmd.Stderr = os.Stderr
	return cmd
}

func (b *bench) source(flags ...string) starter {
	return b.sluiceOf(1, disk(append(flags, "--backup-root", "{dir}")...)...)
}

func (b *bench) backedUp(ctx context.Context) (servers, error) {
	s, err := b.source()(ctx)
	if err != nil {
		return s, err
	}
	return s, b.command(ctx, "backup", "start", "--continuous", "--wait", "--dest", s[0].backupURL(), "--url", s[0].url()).Run()
}

// followed is a source, and then the members of its DR destination.
func (b *bench) followed(members int) starter {
	return func(ctx context.Context) (servers, error) {
		source, sourceErr := b.source()(ctx)
		standby, err := b.sluiceOf(members, onDisk...)(ctx)
		err = errors.Join(sourceErr, err)
		if err == nil {
			err = b.command(ctx, "dr", "start", "--wait", "--source", source[0].url(), "--url", standby[0].url()).Run()
		}
		return slices.Concat(source, standby), err
	}
}

// streams measures how far behind each kind of reader is, and what it costs writers. A DR destination takes its
// share of this machine's processors, so the source's own time for each write says more than the rate does.
func (b *bench) streams(ctx context.Context) error {
	set := stints(ctx, b.writes("SET", "-t set"))
	// A reader that fell behind would cost the writers less, so how far it is behind goes with their rate.
	setThen := func(behind func(servers) (time.Duration, error)) func(servers, note) error {
		return func(s servers, note note) error {
			if err := set(s, note); err != nil {
				return err
			}
			d, err := behind(s)
			note("behind at the end, ms", d.Seconds()*1000)
			return err
		}
	}
	lag := func(s servers) (time.Duration, error) { return visible(ctx, s[0], s[1:]) }
	recoveryPoint := func(s servers) (time.Duration, error) { return b.recoveryPoint(ctx, s[0]) }
	return errors.Join(
		b.contest(ctx, fmt.Sprintf("Streams, with %d writes a second for %v", pacedRate, pacedTime),
			contestant{"DR to two members", b.followed(2), func(s servers, note note) error {
				return underPacedLoad(ctx, s[0], "lag", note, func() (time.Duration, error) { return lag(s) })
			}},
			contestant{"a continuous backup", b.backedUp, func(s servers, note note) error {
				return underPacedLoad(ctx, s[0], "recovery point", note, func() (time.Duration, error) { return recoveryPoint(s) })
			}}),
		b.contest(ctx, "Writes beside a stream",
			contestant{noStream, b.source(), set},
			contestant{"a backup", b.backedUp, setThen(recoveryPoint)},
			contestant{"a DR destination", b.followed(1), setThen(lag)}))
}

// underPacedLoad takes samples for as long as a steady load lasts.
func underPacedLoad(ctx context.Context, s *server, name string, note note, sample func() (time.Duration, error)) error {
	done := make(chan error, 1)
	go func() { done <- s.pace(ctx) }()
	var taken samples
	for len(done) == 0 {
		time.Sleep(rand.N(20 * time.Millisecond)) // so that the samples do not keep step with the reader
		d, err := sample()
		if err != nil {
			return err
		}
		taken = append(taken, d.Seconds()*1000)
	}
	note(name+", median ms", taken.median())
	note(name+", p99 ms", taken.percentile(99))
	return <-done
}

func (s *server) pace(ctx context.Context) error {
	const batch = 40
	value, began := strings.Repeat("v", 64), time.Now()
	for sent := 0; sent < pacedRate*int(pacedTime.Seconds()); sent += batch {
		time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Second / pacedRate)))
		writes := s.Pipeline()
		for range batch {
			writes.Do(ctx, "SET", "key:"+strconv.Itoa(rand.N(1_000_000)), value)
		}
		if _, err := writes.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

// visible returns the time from sending a write until every one of the nodes shows it.
func visible(ctx context.Context, source *server, nodes []*server) (time.Duration, error) {
	began := time.Now()
	key := "probe:" + strconv.FormatInt(began.UnixNano(), 10)
	err := source.Do(ctx, "GCOUNT", "INC", key, 1).Err()
	for _, n := range nodes {
		for seen := int64(0); seen == 0 && err == nil; time.Sleep(200 * time.Microsecond) {
			seen, err = n.Do(ctx, "GCOUNT", "GET", key).Int64()
			if time.Since(began) > patience {
				err = errors.New("a write never arrived")
			}
		}
	}
	return time.Since(began), err
}

// recoveryPoint returns the age of the newest moment that the files restore.
func (b *bench) recoveryPoint(ctx context.Context, source *server) (time.Duration, error) {
	var archive struct {
		To time.Time `json:"restorable_to"`
	}
	out, err := b.command(ctx, "backup", "describe", "--dest", source.backupURL()).Output()
	if err == nil {
		err = json.Unmarshal(out, &archive)
	}
	return time.Since(archive.To), err
}
