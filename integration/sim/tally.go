package sim

import (
	"fmt"
	"strings"
)

// event is a fault, or a path through the product, that runs are meant to reach.
type event int

const (
	writes event = iota
	reads
	audits
	snapshots
	largeValues
	hugeValues
	refusedWrites
	midMergeWrites
	withheldWrites
	transactions
	rolledBack
	renames
	drafts
	partialWrites
	markWrites
	fieldExpiries
	flushedDatabases
	raisedFormats
	expiredReads
	sweptKeys
	sweptLitter
	pressedSweeps
	emptied
	messages
	lostMessages
	delayedMessages
	duplicates
	echoes
	cuts
	stalls
	reconnects
	kills
	powerLosses
	cleanStops
	wipes
	rollbacks
	ioCrashes
	recoveryCrashes
	midMergeCrashes
	tornLogs
	forgets
	clockJumps
	fullDisks
	failingDisks
	failedCommits
	flushes
	vetoedFlushes
	unflushes
	fixtureLoads
	restores
	imagesUsed
	keptWrites
	adoptedEpochs
	replayedEntries
	relays
	transfers
	staleTransfers
	checkpoints
	trims
	cacheMisses
	runsWithLostOrphans // too rare to be required
	events
)

var eventNames = [events]string{
	writes: "writes", reads: "reads", audits: "audits", snapshots: "snapshots", largeValues: "large values", hugeValues: "multi-row values",
	refusedWrites: "refused writes", midMergeWrites: "writes during a transfer",
	withheldWrites: "withheld writes", transactions: "transactions", rolledBack: "transactions rolled back", renames: "renames", expiredReads: "reads of expired keys",
	markWrites: "writes of a bit or a register", fieldExpiries: "expiries of a field",
	drafts: "writes on a draft", partialWrites: "writes to part of a string", flushedDatabases: "databases flushed", raisedFormats: "formats raised",
	sweptKeys: "expired keys swept", sweptLitter: "sweeps of bookkeeping", pressedSweeps: "sweeps without an absent member",
	emptied: "clusters emptied", runsWithLostOrphans: "runs in which an orphaned increment stayed lost",
	messages: "messages", lostMessages: "lost", delayedMessages: "delayed", duplicates: "duplicated", echoes: "echoes",
	cuts: "cut links", stalls: "stalled links", reconnects: "reconnects",
	kills: "kills", powerLosses: "power losses", cleanStops: "clean stops", wipes: "wipes", rollbacks: "rollbacks",
	ioCrashes: "crashes at an I/O call", recoveryCrashes: "crashes in recovery", midMergeCrashes: "crashes during a transfer",
	tornLogs: "torn logs", forgets: "forgets", clockJumps: "clock jumps", fullDisks: "full disks", failingDisks: "failing disks", failedCommits: "failed commits",
	flushes: "flushes", vetoedFlushes: "vetoed flushes", adoptedEpochs: "epochs learnt from a peer", replayedEntries: "replayed entries",
	unflushes: "unflushes", fixtureLoads: "resets to a fixture", restores: "staged restores",
	imagesUsed: "switches to an image", keptWrites: "switches that kept the writes",
	relays: "relays", transfers: "transfers", staleTransfers: "stale transfers refused",
	checkpoints: "checkpoints", trims: "trimmed segments", cacheMisses: "reads of evicted keys",
}

// Tally counts what runs have exercised.
type Tally [events]int

// Add counts other's runs too.
func (t *Tally) Add(other Tally) {
	for e, n := range other {
		t[e] += n
	}
}

// Unreached names what never happened.
func (t *Tally) Unreached() (names []string) {
	for e, n := range t[:runsWithLostOrphans] {
		if n == 0 {
			names = append(names, eventNames[e])
		}
	}
	return names
}

func (t *Tally) String() string {
	var counts []string
	for e, n := range t {
		counts = append(counts, fmt.Sprintf("%d %s", n, eventNames[e]))
	}
	return strings.Join(counts, ", ")
}
