// Package scripting is EVAL, FCALL and the commands that manage their code. A script is one atomic
// step whose keys are not known in advance. It reaches the node only by running commands, through
// its engine.Context. The package may import engine, pubsub, crdt, raftfsm, node/admin and the packages under internal.
package scripting

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/raftfsm"
)

// Limits bound scripts.
type Limits struct {
	Time   time.Duration // of each
	Memory int64         // of all that run at once
}

// Order is what one member asks of the scripts of another. One field is set.
type Order struct {
	Load  []byte   `json:"load,omitempty"`
	Fetch []string `json:"fetch,omitempty"` // digests
	Flush bool     `json:"flush,omitempty"`
	Kill  bool     `json:"kill,omitempty"`
}

// Obeyed is the answer to an Order.
type Obeyed struct {
	Scripts [][]byte `json:"scripts,omitempty"` // those that were to be fetched, as far as it has them
	Killed  int      `json:"killed,omitempty"`
}

// Scripts is those of one node.
type Scripts struct {
	log     *slog.Logger
	started time.Time
	// tell gives an Order to the peers, and returns the answers that come in a short while.
	tell func(context.Context, Order) []Obeyed

	cache     cache
	libraries catalog
	running   roster
	sandboxes sync.Pool
}

// New returns Scripts of which none is known.
func New(limits Limits, log *slog.Logger, tellPeers func(context.Context, Order) []Obeyed) *Scripts {
	s := &Scripts{log: log, started: time.Now(), tell: tellPeers}
	s.running.Limits = limits
	s.sandboxes.New = func() any { return newSandbox(s) }
	return s
}

// Obey carries out an Order on this node.
func (s *Scripts) Obey(order Order) (done Obeyed) {
	switch {
	case order.Flush:
		s.cache.clear()
	case order.Kill:
		done.Killed = s.running.killAll()
	case order.Load != nil:
		_, _ = s.cache.add(order.Load, true) // its sender has compiled it
	}
	for _, digest := range order.Fetch {
		if found := s.cache.withDigest([]byte(digest)); found != nil {
			done.Scripts = append(done.Scripts, []byte(found.body))
		}
	}
	return done
}

// Group returns the commands.
func (s *Scripts) Group() engine.Group {
	const reads, writes, decided = engine.Reads | engine.Compound, engine.Writes | engine.Compound, engine.OneWinner
	const call = " numkeys [key ...] [arg ...]"
	counted, byBody, byDigest := engine.LaterCountedKeys, bodies{s}, digests{s, "EVAL"}
	return engine.Group{Name: "scripting", Summary: "A script is one decision, and its writes are one frame. It may use keys that it does not declare.",
		Route: engine.ToKeys, Traits: engine.RunsScript, Level: raftfsm.Level2, Rows: []engine.Row{
			{Name: "EVAL", Form: "script" + call, Keys: counted, Traits: writes, Agreement: decided, Plan: planScript, Refers: byBody, Run: s.eval(byBody.find, false),
				Summary: "Runs a script of Lua 5.1."},
			{Name: "EVALSHA", Form: "sha1" + call, Keys: counted, Traits: writes, Agreement: decided, Plan: planScript, Refers: byDigest, Run: s.eval(byDigest.find, false),
				Summary: "Runs a script that any node has been given."},
			{Name: "EVAL_RO", Form: "script" + call, Keys: counted, Traits: reads, Refers: byBody, Run: s.eval(byBody.find, true),
				Summary: "Is EVAL for a script that does not write. It runs where a read would."},
			{Name: "EVALSHA_RO", Form: "sha1" + call, Keys: counted, Traits: reads, Refers: digests{s, "EVAL_RO"}, Run: s.eval(byDigest.find, true),
				Summary: "Is EVALSHA for a script that does not write."},
			{Name: "SCRIPT LOAD", Form: "script", Route: engine.Here, Refers: byBody, Run: s.load,
				Summary: "Gives a script to every node, and returns its digest."},
			{Name: "SCRIPT EXISTS", Form: "sha1 [sha1 ...]", Route: engine.Here, Run: s.exists,
				Summary: "Returns whether each script is known."},
			{Name: "SCRIPT FLUSH", Form: "[ASYNC|SYNC]", Route: engine.Here, Run: s.flush,
				Summary: "Has every node forget its scripts."},
			{Name: "SCRIPT KILL", Route: engine.ToMembers, Run: s.kill,
				Summary: "Ends the slow scripts and functions of every node. None of their writes takes effect."},
			{Name: "FCALL", Form: "function" + call, Keys: counted, Traits: writes, Agreement: decided, Plan: planScript, Run: s.fcall(false),
				Summary: "Runs a function of a library."},
			{Name: "FCALL_RO", Form: "function" + call, Keys: counted, Traits: reads, Run: s.fcall(true),
				Summary: "Is FCALL for a function with the flag no-writes. It runs where a read would."},
			{Name: "FUNCTION LOAD", Form: "[REPLACE] code", Traits: writes | engine.Grows, Agreement: decided, Plan: planLibraries, Run: s.loadLibrary,
				Summary: "Stores a library, and returns its name. Libraries are data, but outlast FLUSHALL and FLUSHDB."},
			{Name: "FUNCTION DELETE", Form: "library", Traits: writes, Agreement: decided, Plan: planLibraries, Run: deleteLibrary,
				Summary: "Removes a library."},
			{Name: "FUNCTION FLUSH", Form: "[ASYNC|SYNC]", Traits: writes, Agreement: decided, Plan: planLibraries, Run: flushLibraries,
				Summary: "Removes all libraries."},
			{Name: "FUNCTION LIST", Form: "[LIBRARYNAME pattern] [WITHCODE]", Traits: reads, Run: s.listLibraries,
				Summary: "Describes the libraries."},
			{Name: "FUNCTION DUMP", Traits: reads, Run: s.dumpLibraries,
				Summary: "Returns all libraries, in Redis's format."},
			{Name: "FUNCTION RESTORE", Form: "dump [FLUSH|APPEND|REPLACE]", Traits: writes | engine.Grows, Agreement: decided, Plan: planLibraries, Run: s.restoreLibraries,
				Summary: "Stores the libraries of a dump."},
			{Name: "FUNCTION STATS", Traits: reads, Run: s.libraryStats,
				Summary: "Counts the libraries, and describes a function that is running slowly on this node."},
			{Name: "FUNCTION KILL", Route: engine.ToMembers, Run: s.kill,
				Summary: "Is SCRIPT KILL."},
		}}
}
