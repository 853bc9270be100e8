package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/integration/internal/oracle"
	"github.com/sluicedb/sluice/storage"
)

// plan is what a seed decides before its run begins. Each seed leaves some
// faults out and turns others up, which reaches states that an even mix does not.
type plan struct {
	nodes     int
	rounds    int
	pace      time.Duration // the longest round
	heartbeat time.Duration

	keys      []oracle.Key
	largeRate float64 // of values too big for a small key
	hugeRate  float64 // of values too big for one row

	kinds           []oracle.Kind // of the Redis keys, in turn
	conflictRate    float64       // of commands for another kind
	expiryRate      float64
	countRate       float64 // of increments, beyond their even share
	transactionRate float64
	markRate        float64 // of bit operations and additions to a HyperLogLog
	pieceRate       float64 // of writes to parts of strings, which make them long
	wipeRate        float64
	format          storage.Format // in which the nodes begin

	// Chances in each round.
	clientRate, syncRate, tidyRate, imageRate, checkpointRate, mergeRate, controlRate, snapshotRate, sweepRate, faultRate float64
	backupRate                                                                                                            float64 // of a disk being copied, for a rollback to return to

	faults         []fault // to draw from
	outage         time.Duration
	imageCrashRate float64 // of a crash while an image is made or an epoch begins from one
	relapseRate    float64 // of a crash during recovery
	echoRate       float64 // of old messages reaching a node that has just lost its state

	// Chances for each message.
	lossRate, duplicateRate, delayRate float64
	latency                            time.Duration
}

func (r *run) newPlan() plan {
	const ms = time.Millisecond
	p := plan{
		nodes: oneOf(r, 2, 3, 3, 3, 4, 5), pace: oneOf(r, 10*ms, 40*ms, 150*ms), heartbeat: oneOf(r, 100*ms, 400*ms, time.Second),
		keys: r.newKeys(), largeRate: oneOf(r, 0, 0, 0.03, 0.15),

		conflictRate: oneOf(r, 0, 0.1, 0.7), expiryRate: oneOf(r, 0, 0.15, 0.3), countRate: oneOf(r, 0, 0, 0.4, 0.9),
		transactionRate: oneOf(r, 0, 0.05, 0.2), sweepRate: oneOf(r, 0, 0.05, 0.3),
		markRate: oneOf(r, 0, 0, 0.3, 0.8), pieceRate: oneOf(r, 0, 0, 0, 0.6), wipeRate: oneOf(r, 0, 0, 0, 0.04), format: oneOf(r, storage.Format1, storage.Format2, storage.Format2, storage.Format2),

		clientRate: oneOf(r, 0.1, 0.2, 0.3), syncRate: oneOf(r, 0.005, 0.03, 0.2), tidyRate: oneOf(r, 0.05, 0.3), imageRate: oneOf(r, 0.05, 0.3),
		checkpointRate: oneOf(r, 0.01, 0.1, 0.4), mergeRate: oneOf(r, 0.1, 0.3, 0.9), controlRate: oneOf(r, 0.01, 0.1, 0.5),
		backupRate: 0.03, snapshotRate: oneOf(r, 0, 0.03), faultRate: oneOf(r, 0.03, 0.08, 0.15),

		relapseRate: oneOf(r, 0, 0.3), echoRate: oneOf(r, 0, 0.5),
		imageCrashRate: oneOf(r, 0, 0.2, 0.5),
		lossRate:       oneOf(r, 0, 0, 0.02, 0.2), duplicateRate: oneOf(r, 0, 0.05), delayRate: oneOf(r, 0, 0, 0.02, 0.2),
	}
	p.rounds, p.latency, p.outage = 600/p.nodes, oneOf(r, 0, p.pace, 3*p.pace), oneOf(r, 3*p.pace, 15*p.pace, 40*p.pace)
	for range 3 {
		p.kinds = append(p.kinds, r.newKind())
	}
	if r.chance(0.02) {
		p.hugeRate = 0.02
	}
	for len(p.faults) == 0 {
		for _, f := range faults {
			p.faults = append(p.faults, slices.Repeat([]fault{f}, oneOf(r, 0, 0, 1, 1, 3))...)
		}
	}
	if r.chance(0.05) {
		p.favourOrphans(r)
	}
	return p
}

// favourOrphans has a few counters deleted, swept and flushed all the time, on nodes that lose writes which later come back.
func (p *plan) favourOrphans(r *run) {
	keyType := oneOf(r, oracle.PNCount, oracle.Redis)
	p.keys = []oracle.Key{{Type: keyType, Name: "a"}, {Type: keyType, Name: "b"}}[:oneOf(r, 1, 2)]
	p.kinds, p.countRate, p.conflictRate, p.markRate, p.pieceRate = []oracle.Kind{oneOf(r, oracle.String, oracle.Hash, oracle.Ranked)}, 0.7, 0, 0, 0
	p.sweepRate, p.wipeRate, p.format = 0.5, oneOf(r, 0, 0.1), storage.Format2
	p.clientRate, p.faultRate, p.backupRate, p.outage = 0.15, 0.08, 0, 3*p.pace
	p.faults = slices.Repeat([]fault{(*node).strandWrites, (*node).strandWrites, func(n *node) { n.stop(rollback) }}, 3)
	p.faults = append(p.faults, pick(r, faults), pick(r, faults), (*node).stallLink)
}

// calm ends the faults that strike by chance.
func (p *plan) calm() {
	p.lossRate, p.duplicateRate, p.delayRate, p.relapseRate, p.echoRate = 0, 0, 0, 0, 0
	p.controlRate, p.mergeRate, p.imageCrashRate = 0.5, 0.9, 0
}

// newKeys draws few keys, so that writes collide, and reuses names across types and databases.
func (r *run) newKeys() (keys []oracle.Key) {
	names := []string{"", "a", "b", "c", "d", "e", "f", "g", strings.Repeat("n", 1024), strings.Repeat("n", 1500)}
	types := []oracle.Type{oracle.GCount, oracle.PNCount, oracle.TReg, oracle.MVReg, oracle.TLog, oracle.UJSON}
	if r.chance(0.3) {
		types = []oracle.Type{pick(r, types)}
	}
	types = oneOf(r, types, append(slices.Repeat([]oracle.Type{oracle.Redis}, len(types)), types...), []oracle.Type{oracle.Redis})
	for range oneOf(r, 2, 6, 12, 20) {
		if key := (oracle.Key{DB: oneOf(r, 0, 0, 15), Type: pick(r, types), Name: pick(r, names)}); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// newOptions sizes a node so that a few hundred writes overflow its cache and its log.
func (r *run) newOptions(name string) storage.Options {
	opts := storage.Options{CacheSize: oneOf[int64](r, 16<<10, 8<<20, 8<<20), LogRetention: oneOf[int64](r, 0, 0, 512, 4<<10, 1<<20)}
	opts.InitialFormat, opts.FlushRetention = r.plan.format, oneOf(r, 0, 5*time.Second, 24*time.Hour, 24*time.Hour)
	if r.chance(0.75) {
		opts.Dir, opts.FsyncAlways, opts.CacheSize = "/"+name, r.chance(0.3), oneOf[int64](r, 256, 1<<10, 8<<10, 1<<20)
	}
	return opts
}
