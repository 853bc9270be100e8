package client

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/storage"
)

// observed is what SLOWLOG, LATENCY and MONITOR need to know of a client's batch.
//
// Reading the clock for each command would cost a pipeline several percent, so it is read only after
// one that may have been slow. That command is charged with the time since the last reading, which
// includes the trifling commands before it: a few hundred microseconds at most.
type observed struct {
	monitored bool // some client was a monitor when the batch began
	closely   bool // every command is looked at, for a monitor or for a low threshold

	words    [][]byte      // of the command that is running, as they were sent
	executed []engine.Call // the transaction that it has run, if it is EXEC
	deferred []sighting    // the commands that wait for the decider
}

// sighting is one command that has been admitted.
type sighting struct {
	cmd   *engine.Command
	words [][]byte
	db    int
}

// A command is trifling if it is within all of these, and has made no notable effort in storage.
const (
	triflingArgs  = 16
	triflingBytes = 8 << 10 // of its arguments and its reply
)

// exactBelow is the threshold under which every command is timed, since the trifling ones could add up to much of it.
const exactBelow = time.Millisecond

func mayBeSlow(cmd *engine.Command, args [][]byte, effort, replied int) bool {
	if effort >= storage.NotableEffort || len(args) > triflingArgs || !cmd.Quick() || cmd.Has(engine.RunsScript) {
		return true
	}
	for _, arg := range args {
		replied += len(arg)
	}
	return replied > triflingBytes
}

func (c *Client) beginObserving() {
	o, s := &c.observed, c.service
	if monitored := s.monitors.count.Load() > 0; monitored != o.monitored {
		o.monitored = monitored
		if monitored {
			c.runner.Trace(describeScripted)
		} else {
			c.runner.Trace(nil)
		}
	}
	threshold := s.slowlog.slowerThan.Load()
	o.closely = o.monitored || threshold >= 0 && threshold < exactBelow.Microseconds()
}

// endObserving lets go of the batch's arguments.
func (c *Client) endObserving() {
	o := &c.observed
	o.words, o.deferred = nil, slices.Delete(o.deferred, 0, len(o.deferred))
}

// observe follows a command that has run on this node.
func (c *Client) observe(s sighting) {
	c.record(s, c.runner.Lap())
	c.observed.executed = nil
}

// observeDecided follows an answer of the decider. Each command that it has answered has waited for all of them.
func (c *Client) observeDecided() {
	o, took := &c.observed, c.runner.Lap()
	answered := len(o.deferred) - c.runner.Deferred()
	for _, s := range o.deferred[:answered] {
		c.record(s, took)
	}
	o.deferred = slices.Delete(o.deferred, 0, answered)
}

func (c *Client) record(s sighting, took time.Duration) {
	c.show(s, took)
	// These take long because they were asked to wait, as WAIT and a DR destination's reads are.
	if s.cmd.Has(engine.Blocking) && !s.cmd.Has(engine.AdminOnly) || s.cmd.Has(engine.TakesOperation) {
		return
	}
	c.service.spikes.note(took)
	if c.service.slowlog.wants(took) {
		words := append(s.shown(), summarize(c.observed.executed)...)
		c.service.slowlog.add(slowEntry{
			at: time.Now(), took: took, words: abridge(words, slowWords, slowWordBytes), addr: c.conn.Addr(), name: c.name, user: c.user.Name,
		})
	}
}

// shown returns the words of a command without its secrets.
func (s sighting) shown() [][]byte {
	name := 1 + strings.Count(s.cmd.Name, " ")
	if s.cmd.Has(engine.Secret) && len(s.words) > name {
		return append(s.words[:name:name], []byte("(redacted)"))
	}
	return slices.Clip(s.words)
}

// summarize returns a word for each command of a transaction, with its name and its first argument.
func summarize(calls []engine.Call) [][]byte {
	words := make([][]byte, len(calls))
	for i, call := range calls[:min(len(calls), slowWords)] { // abridge only counts the rest
		words[i] = []byte(call.Command().Name)
		if args := call.Args(); len(args) > 0 && !call.Command().Has(engine.Secret) {
			words[i] = fmt.Appendf(words[i], " %s", engine.Excerpt(args[0]))
		}
	}
	return words
}

// abridge copies the start of some words, and says what it has left out as Redis's slow log does.
func abridge(words [][]byte, mostWords, mostBytes int) []string {
	kept := make([]string, min(len(words), mostWords))
	for i := range kept {
		switch word := words[i]; {
		case i == mostWords-1 && len(words) > mostWords:
			kept[i] = fmt.Sprintf("... (%d more arguments)", len(words)-i)
		case len(word) > mostBytes:
			kept[i] = fmt.Sprintf("%s... (%d more bytes)", word[:mostBytes], len(word)-mostBytes)
		default:
			kept[i] = string(word)
		}
	}
	return kept
}
