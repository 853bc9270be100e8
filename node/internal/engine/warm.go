package engine

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage"
)

// Pipeline is commands that have arrived together.
type Pipeline interface {
	Len() int
	Command(i int) [][]byte
}

// Warm comes before a call of cmd, which is the command at next in a pipeline. It brings the keys of the
// commands from there on into the processor's cache, for as long as they start with the same word, and
// returns the index of the first that it left. It changes nothing but speed.
func (r *Runner) Warm(cmd *Command, pipeline Pipeline, next int) int {
	if cmd.Keys == (Keys{}) || cmd.Keys.movable() || next+1 >= pipeline.Len() {
		return next
	}
	word, keyAt := pipeline.Command(next)[0], cmd.nameWords()
	var names, elements [storage.WarmBatch][]byte
	var scores [storage.WarmBatch]float64
	n, scored, oneKey := 0, 0, true
	for ; n < len(names) && next+n < pipeline.Len(); n++ {
		words := pipeline.Command(next + n)
		if len(words) <= keyAt || !bytes.Equal(words[0], word) {
			break
		}
		names[n] = words[keyAt]
		oneKey = oneKey && len(words) > keyAt+1 && bytes.Equal(names[n], names[0])
		if !oneKey {
			continue
		}
		// Commands that share one key most likely name elements of it.
		elements[n] = words[keyAt+1]
		if cmd.Element == nil {
			continue
		}
		if name, score, ok := cmd.Element(words[keyAt+1:]); ok {
			elements[n], scores[scored] = name, score
			scored++
		}
	}
	if n > 1 && oneKey {
		r.ctx.Session.WarmElements(r.ctx.Key(cmd.keyType, names[0]), elements[:n], scores[:scored])
	} else if n > 1 {
		r.ctx.Session.Warm(crdt.NewSpace(r.ctx.DB, cmd.keyType), names[:n])
	}
	return next + n
}
