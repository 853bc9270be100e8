package crdt

// WarmBatch is the most elements that Warm takes.
const WarmBatch = 32

// Warm draws some elements of a large collection into the processor's cache, and of a
// sorted set also the places where they rank and where scores would. It changes nothing.
// The
// result means nothing, but without it the compiler would drop the reads.
//
//go:noinline
func (k *Key) Warm(names [][]byte, scores []float64) (sum uint64) {
	kind := None
	if k.tree != nil && k.Resident() {
		kind = k.view().first
	}
	if kind <= String || kind.isSequence() {
		return 0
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
	sum = k.tree.warm(numbers[:n], cells[:n])
	if kind != ZSet || k.index.ranks == nil || len(scores) == 0 {
		return sum
	}
	for i, c := range cells[:n] {
		numbers[i] = scoreOrder(slot{values: c}.score())
	}
	for _, score := range scores {
		numbers[n], n = scoreOrder(score), n+1
	}
	return sum + k.index.ranks.warm(numbers[:n], cells[:n])
}

// warm finds a cell at or near each number. One search waits for a miss at every step.
// Here all take each step together, so that their misses overlap.
func (t *tree) warm(numbers []uint64, cells []cell) (sum uint64) {
	var all [2 * WarmBatch]*node
	var places [2 * WarmBatch]int
	nodes := all[:len(numbers)]
	for i := range nodes {
		nodes[i] = t.root.node
	}
	for leaves := t.size() == 0 || len(nodes) == 0; !leaves; {
		for _, n := range nodes {
			sum += uint64(len(n.numbers) + len(n.long) + count(n.used.Load())) // one field in each line of the cache
		}
		for _, n := range nodes {
			for i := 0; i < len(n.numbers); i += 8 { // one in each line of the cache
				sum += n.numbers[i]
			}
			sum += uint64(n.places[0].at + n.places[n.len()/2].at + n.places[n.len()-1].at)
		}
		for i, n := range nodes {
			places[i] = below(n.numbers[1:], numbers[i]+1)
		}
		leaves = nodes[0].links == nil
		for i, n := range nodes {
			if leaves {
				cells[i] = n.cell(places[i])
			} else {
				nodes[i] = n.links[places[i]].node
			}
		}
	}
	for _, c := range cells {
		if len(c) > 0 {
			sum += uint64(c[0] + c[len(c)-1])
		}
	}
	return sum
}
