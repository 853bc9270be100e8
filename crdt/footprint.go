package crdt

// Footprint estimates the memory that the key would take if all of it were there. If some of
// its pages are only on disk, it judges by so many evenly spaced cells, which must be at least one.
func (o *Object) Footprint(samples int) int {
	k := o.key
	if k.Resident() {
		return k.Size()
	}
	total := 0
	for _, t := range k.trees() {
		taken, sampled := min(samples, t.size()), 0
		for i := range taken {
			sampled += len(t.at((2*i + 1) * t.size() / (2 * taken)))
		}
		if taken > 0 {
			const perCell = 16 // its number, its place and its share of a node
			total += (sampled + perCell*taken) * t.size() / taken
		}
	}
	return max(total, k.Size())
}
