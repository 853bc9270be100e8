package crdt

import "github.com/sluicedb/sluice/internal/prefetch"

// WarmBatch is the most elements that Warm takes.
const WarmBatch = 32

// Warm draws some elements of a large collection into the processor's cache, and of a
// sorted set also the places where they rank and where scores would. It changes nothing.
func (k *Key) Warm(names [][]byte, scores []float64) {
	kind := None
	if k.tree != nil && k.Resident() {
		kind = k.view().first
	}
	if kind <= String || kind.isSequence() {
		return
	}
	var numbers [2 * WarmBatch]uint64
	var cells [2 * WarmBatch]cell
	var member [64]byte
	n := 0
	for _, name := range names {
		if len(name) <= keptBuffer {
			numbers[n], n = lead(appendSlot(member[:0], kind, name)), n+1
		}
	}
	if kind == Hash && k.index.fieldExpiries > 0 {
		for i, number := range numbers[:n] {
			numbers[n+i] = fieldExpiryTag<<56 | number>>8
		}
		n *= 2
	}
	k.tree.warm(numbers[:n], cells[:n])
	if kind != ZSet || k.index.ranks == nil || len(scores) == 0 {
		return
	}
	for i, c := range cells[:n] {
		numbers[i] = scoreOrder(slot{values: c}.score())
	}
	for _, score := range scores {
		numbers[n], n = scoreOrder(score), n+1
	}
	k.index.ranks.warm(numbers[:n], cells[:n])
}

// warm finds a cell at or near each number. One search waits for a miss at every step.
// Here all take each step together, so that their misses overlap.
func (t *tree) warm(numbers []uint64, cells []cell) {
	var all [2 * WarmBatch]*node
	nodes := all[:len(numbers)]
	for i := range nodes {
		nodes[i] = t.root.node
	}
	for height := t.height; height >= 0 && t.size() > 0; height-- {
		if height < 2 { // the nodes above are few, and stay in the cache
			for _, n := range nodes {
				prefetch.Slice(n.numbers)
				if height == 0 {
					prefetch.Slice(n.places)
				}
			}
		}
		for i, n := range nodes {
			place := below(n.numbers[1:], numbers[i]+1)
			if height > 0 {
				nodes[i] = n.links[place].node
				prefetch.Value(nodes[i])
			} else {
				cells[i] = n.cell(place)
				prefetch.Slice(cells[i])
			}
		}
	}
}
