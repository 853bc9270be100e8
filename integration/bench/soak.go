package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	soakNodes = 3
	soakBeat  = 20 * time.Millisecond // between two rounds of one client
	// A gauge is flat if its mean in the last third of the run is within this share of its mean in the second, or within its own slack.
	// A peak would depend on whether a sample happened to fall in a compaction.
	soakGrowth = 0.1
)

// gauge is something of a node that must not grow under a steady load.
type gauge struct {
	name  string
	slack float64
	read  func(*server) float64
}

var gauges = []gauge{
	{"memory, MB", 8, (*server).memory},
	// The log goes a segment of 16 MiB at a time, so its size depends on where in a segment each checkpoint falls.
	{"log, MB", 17, (*server).log},
	{"other files, MB", 4, (*server).filesBesideLog},
	{"descriptors", 4, (*server).descriptors},
}

func inLog(path string) bool {
	matched, _ := filepath.Match("epoch-*", filepath.Base(filepath.Dir(filepath.Dir(path)))) // the pattern is sound
	return matched && filepath.Base(filepath.Dir(path)) == "log"
}

func (s *server) log() float64 { return s.diskOf(inLog) }

func (s *server) filesBesideLog() float64 {
	return s.diskOf(func(path string) bool { return !inLog(path) })
}

func (s *server) descriptors() float64 {
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.cmd.Process.Pid))
	return float64(len(open))
}

// soak keeps queues and a cache busy on a cluster that is backed up and followed, and fails if a node keeps growing.
func (b *bench) soak(ctx context.Context) error {
	title := fmt.Sprintf("A soak of %v: three nodes with a backup, and a DR destination", b.soakTime)
	return b.contest(ctx, title, contestant{"Sluice", b.soaked, func(all servers, note note) error {
		timed, stop := context.WithTimeout(ctx, b.soakTime)
		defer stop()
		traffic := soakTraffic{nodes: all[:soakNodes]}
		if err := all[0].XGroupCreateMkStream(ctx, "events", "workers", "0").Err(); err != nil {
			return err
		}
		var clients sync.WaitGroup
		traffic.start(timed, &clients)
		means := watchGauges(timed, all, b.soakTime)
		clients.Wait()

		note("commands, a second", float64(traffic.answered.Load())/b.soakTime.Seconds())
		note("rounds that met an error", float64(traffic.failed.Load()))
		return errors.Join(judgeGrowth(means, note), traffic.verdict(), b.checkSoaked(ctx, all))
	}})
}

// soaked is a cluster with a backup that removes its old files, and then the one member of its DR destination.
func (b *bench) soaked(ctx context.Context) (servers, error) {
	source, sourceErr := b.sluiceOf(soakNodes, disk("--backup-root", "{dir}", "--maxmemory", "16MiB", "--maxmemory-policy", "volatile-lru")...)(ctx)
	standby, err := b.sluiceOf(1, onDisk...)(ctx)
	if err = errors.Join(sourceErr, err); err == nil {
		err = errors.Join(
			b.command(ctx, "backup", "start", "--continuous", "--snapshot-interval", "1m", "--keep", "2m", "--wait", "--dest", source[0].backupURL(), "--url", source[0].url()).Run(),
			b.command(ctx, "dr", "start", "--wait", "--source", source[1].url(), "--url", standby[0].url()).Run())
	}
	return slices.Concat(source, standby), err
}

// checkSoaked fails unless the replicas agree, and both copies still follow them.
func (b *bench) checkSoaked(ctx context.Context, all servers) error {
	_, lagErr := visible(ctx, all[0], all[1:])
	age, backupErr := b.recoveryPoint(ctx, all[0])
	if backupErr == nil && age > time.Minute {
		backupErr = fmt.Errorf("the backup is %v behind", age)
	}
	return errors.Join(lagErr, backupErr, b.command(ctx, "node", "admin", "verify", "--url", all[0].url()).Run())
}

// thirds is the mean of one gauge of one node, in each third of a run.
type thirds [3]float64

// watchGauges returns the means by node and by gauge, once ctx has ended.
func watchGauges(ctx context.Context, all servers, length time.Duration) [][]thirds {
	means := make([][]thirds, len(all))
	for n := range means {
		means[n] = make([]thirds, len(gauges))
	}
	var samples thirds
	for began := time.Now(); ctx.Err() == nil; time.Sleep(time.Second) {
		third := min(3*time.Since(began)/length, 2)
		samples[third]++
		for n, s := range all {
			for g, gauge := range gauges {
				mean := &means[n][g][third]
				*mean += (gauge.read(s) - *mean) / samples[third]
			}
		}
	}
	return means
}

// judgeGrowth leaves out the first third, in which the cache and the backup fill.
func judgeGrowth(means [][]thirds, note note) (err error) {
	for n, ofNode := range means {
		for g, mean := range ofNode {
			name := fmt.Sprintf("node %d, %s", n+1, gauges[g].name)
			note(name+", second third", mean[1])
			note(name+", last third", mean[2])
			if mean[1] == 0 {
				err = errors.Join(err, fmt.Errorf("%s could not be read; a soak needs Linux", name))
			} else if mean[2] > mean[1]+max(mean[1]*soakGrowth, gauges[g].slack) {
				err = errors.Join(err, fmt.Errorf("%s has grown from %.0f to %.0f", name, mean[1], mean[2]))
			}
		}
	}
	return err
}

// soakTraffic is the clients of a soak. Their keys are never used again, so whatever is kept for each will show.
type soakTraffic struct {
	nodes          servers
	serial         atomic.Int64
	answered       atomic.Int64 // commands
	rounds, failed atomic.Int64
	lastError      atomic.Value
}

func (t *soakTraffic) start(ctx context.Context, clients *sync.WaitGroup) {
	for _, round := range []func(context.Context, redis.Pipeliner){t.cache, t.limit, t.produce, t.consume} {
		for _, node := range t.nodes {
			clients.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(soakBeat) {
					t.run(context.WithoutCancel(ctx), node, round)
				}
			})
		}
	}
}

func (t *soakTraffic) run(ctx context.Context, node *server, round func(context.Context, redis.Pipeliner)) {
	batch := node.Pipeline()
	round(ctx, batch)
	commands, _ := batch.Exec(ctx) // each command has its own error
	t.rounds.Add(1)
	for _, command := range commands {
		if err := command.Err(); err != nil && !errors.Is(err, redis.Nil) {
			t.failed.Add(1)
			t.lastError.Store(err.Error())
			return
		}
		t.answered.Add(1)
	}
}

// verdict allows for the rounds that an election refuses on a busy machine.
func (t *soakTraffic) verdict() error {
	if failed, rounds := t.failed.Load(), t.rounds.Load(); failed*1000 > rounds {
		return fmt.Errorf("%d of %d rounds met an error, the last of which was %v", failed, rounds, t.lastError.Load())
	}
	return nil
}

var soakValue = strings.Repeat("v", 500)

// cache sets more than fits, so some keys expire and others are evicted.
func (t *soakTraffic) cache(ctx context.Context, batch redis.Pipeliner) {
	for range 8 {
		newest := t.serial.Add(1)
		batch.Set(ctx, fmt.Sprint("page:", newest), soakValue, time.Second+rand.N(2*time.Minute))
		batch.Get(ctx, fmt.Sprint("page:", newest-rand.Int64N(20_000)))
	}
}

// limit counts on every node in windows of a second, as a rate limiter does.
func (t *soakTraffic) limit(ctx context.Context, batch redis.Pipeliner) {
	window := fmt.Sprint("limit:", rand.N(20), ":", time.Now().Unix())
	batch.Incr(ctx, window)
	batch.Expire(ctx, window, 2*time.Second)
}

func (t *soakTraffic) produce(ctx context.Context, batch redis.Pipeliner) {
	job := t.serial.Add(1)
	batch.LPush(ctx, "jobs", job)
	batch.ZAdd(ctx, "delayed", redis.Z{Score: float64(job), Member: job})
	batch.XAdd(ctx, &redis.XAddArgs{Stream: "events", MaxLen: 1000, Values: []string{"job", fmt.Sprint(job)}})
	batch.Publish(ctx, "news", job)
}

// consume takes more than produce adds, so the queues stay short.
func (t *soakTraffic) consume(ctx context.Context, batch redis.Pipeliner) {
	batch.BLMPop(ctx, time.Second, "right", 10, "jobs")
	batch.ZPopMin(ctx, "delayed", 10)
	batch.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "workers", Consumer: "worker", Streams: []string{"events", ">"}, Count: 10, Block: -1, NoAck: true})
}
