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
	pacedTime = 15 * time.Second
)

func (s *server) url() string { return "redis://127.0.0.1:" + s.port }

func (s *server) backupURL() string { return "file://" + s.dir + "/backup" }

func (b *bench) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.sluice, append(args, "--yes", "--json")...)
	cmd.Stderr = os.Stderr
	return cmd
}

func (b *bench) startSource(ctx context.Context, flags ...string) (*server, error) {
	return b.startSluice(ctx, append([]string{"--disk-dir", "{dir}/data", "--backup-root", "{dir}"}, flags...)...)
}

// A reader starts a stream on source, and returns the nodes that it has started.
type reader func(ctx context.Context, source *server) ([]*server, error)

func (b *bench) backUp(ctx context.Context, source *server) ([]*server, error) {
	return nil, b.command(ctx, "backup", "start", "--continuous", "--wait", "--dest", source.backupURL(), "--url", source.url()).Run()
}

func (b *bench) standBy(members int) reader {
	return func(ctx context.Context, source *server) (nodes []*server, err error) {
		for seeds := ""; len(nodes) < members; seeds = nodes[0].addr {
			s, err := b.startSluice(ctx, "--disk-dir", "{dir}/data", "--seed-addrs", seeds)
			if err != nil {
				return nodes, err
			}
			nodes = append(nodes, s)
		}
		return nodes, errors.Join(
			b.command(ctx, "node", "wait", "--members", strconv.Itoa(members), "--url", nodes[0].url()).Run(),
			b.command(ctx, "dr", "start", "--wait", "--source", source.url(), "--url", nodes[0].url()).Run())
	}
}

// withStream runs measure on a new source that read, unless it is nil, has a stream of.
func (b *bench) withStream(ctx context.Context, read reader, measure func(source *server, others []*server) error) error {
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	defer source.stop()
	var others []*server
	if read != nil {
		others, err = read(ctx, source)
	}
	for _, s := range others {
		defer s.stop()
	}
	if err != nil {
		return err
	}
	return measure(source, others)
}

// streams measures how far behind each kind of reader is, and what it costs writers.
func (b *bench) streams(ctx context.Context) error {
	b.print(fmt.Sprintf("Streams, with %d writes of 64 bytes a second for %v", pacedRate, pacedTime))
	return errors.Join(
		b.withStream(ctx, b.standBy(2), func(source *server, standby []*server) error {
			return b.underPacedLoad(ctx, source, "DR lag, two members", func() (time.Duration, error) { return visible(ctx, source, standby) })
		}),
		b.withStream(ctx, b.backUp, func(source *server, _ []*server) error {
			return b.underPacedLoad(ctx, source, "recovery point", func() (time.Duration, error) { return b.recoveryPoint(ctx, source) })
		}),
		b.streamCost(ctx))
}

// underPacedLoad takes samples for as long as a steady load lasts, and prints them.
func (b *bench) underPacedLoad(ctx context.Context, s *server, name string, sample func() (time.Duration, error)) error {
	began, done := time.Now(), make(chan error, 1)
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
	slices.Sort(taken)
	b.print(fmt.Sprintf("  %-20s median %.1f ms, p99 %.1f ms, most %.1f ms, of %d samples at %.0f writes a second", name,
		taken.median(), taken[len(taken)*99/100], taken[len(taken)-1], len(taken), pacedRate*pacedTime.Seconds()/time.Since(began).Seconds()))
	return <-done
}

func (s *server) pace(ctx context.Context) error {
	const batch = 40
	value, began := strings.Repeat("v", 64), time.Now()
	for sent := 0; sent < pacedRate*int(pacedTime.Seconds()); sent += batch {
		time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Second / pacedRate)))
		writes := s.Pipeline()
		for range batch {
			writes.Do(ctx, "MVREG", "SET", "key:"+strconv.Itoa(rand.N(1_000_000)), value)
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
			if seen, err = n.Do(ctx, "GCOUNT", "GET", key).Int64(); time.Since(began) > patience {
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

func (b *bench) streamCost(ctx context.Context) error {
	contestants := []struct {
		name string
		read reader
		rate samples
	}{{name: "no stream"}, {name: "a backup", read: b.backUp}, {name: "a DR standby", read: b.standBy(1)}}
	load := []string{"-c", "50", "-P", "16", "-r", strconv.Itoa(b.keys), "-n", strconv.Itoa(b.requests / 2)}
	for range b.runs {
		for i := range contestants {
			c := &contestants[i]
			if err := b.withStream(ctx, c.read, func(source *server, _ []*server) error {
				rate, _, err := source.load(ctx, append(load, "MVREG", "SET", "key:__rand_int__", strings.Repeat("__rand_int__", 5))...)
				c.rate = append(c.rate, rate)
				return err
			}); err != nil {
				return err
			}
		}
	}
	b.print(fmt.Sprintf("Writes beside a stream, redis-benchmark %v, median (spread) of %d runs", load, b.runs))
	for _, c := range contestants {
		b.print(fmt.Sprintf("  %-20s %s a second, %.2f of no stream", c.name, c.rate.show("%.0f"), c.rate.median()/contestants[0].rate.median()))
	}
	b.print("")
	return nil
}
