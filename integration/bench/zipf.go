package main

import (
	"math"
	"math/rand/v2"
	"sort"
)

// zipfExponent is that of YCSB. The standard library draws only with exponents above 1.
const zipfExponent = 0.99

// zipf holds, for each rank, the sum of the weights up to it.
type zipf []float64

func newZipf(ranks int) zipf {
	z, sum := make(zipf, ranks), 0.0
	for rank := range z {
		sum += math.Pow(float64(rank+1), -zipfExponent)
		z[rank] = sum
	}
	return z
}

// draw returns a rank, of which 0 is the likeliest.
func (z zipf) draw(random *rand.Rand) int {
	return sort.SearchFloat64s(z, random.Float64()*z[len(z)-1])
}
