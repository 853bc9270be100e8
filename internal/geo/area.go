package geo

import (
	"math"
	"slices"
)

// Area is a circle or a box around a place.
type Area struct {
	Centre Point
	Box    bool
	// How far it reaches from the centre to the east and to the north. For a circle both are the radius.
	East, North float64
}

// Holds reports whether a place is in the area, and if so how far it is from the centre.
func (a *Area) Holds(p Point) (distance float64, inside bool) {
	const rounding = 1e-6 // by which a distance can come out shorter than its northward part
	if northward(a.Centre.Latitude, p.Latitude) > a.North+rounding {
		return 0, false
	}
	if a.Box && Distance(p, Point{a.Centre.Longitude, p.Latitude}) > a.East {
		return 0, false
	}
	distance = Distance(a.Centre, p)
	return distance, a.Box || distance <= a.East
}

// Span is the scores from From up to, and without, To.
type Span struct{ From, To float64 }

// around is the steps from a cell to itself and its neighbours. Redis looks at them in this order,
// which is therefore that of a reply that is not sorted.
var around = [...]struct{ east, north int }{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// Spans returns the scores that the places in the area can have: those of the centre's cell, and of the neighbours
// into which the area reaches.
func (a *Area) Spans() []Span {
	low, high := a.bounds()
	middle := a.Centre.cell(a.depth())
	if middle.depth > 1 && !middle.surrounds(low, high) {
		middle = a.Centre.cell(middle.depth - 1)
	}
	from, to := middle.corners()
	spans := make([]Span, 0, len(around))
	for _, step := range around {
		needless := step.north < 0 && from.Latitude < low.Latitude || step.north > 0 && to.Latitude > high.Latitude ||
			step.east < 0 && from.Longitude < low.Longitude || step.east > 0 && to.Longitude > high.Longitude
		// The largest cells meet again round the earth, so each is a neighbour on both sides.
		if span := middle.moved(step.east, step.north).span(); (!needless || middle.depth == 1) && !slices.Contains(spans, span) {
			spans = append(spans, span)
		}
	}
	return spans
}

// bounds returns the corners of a part of the map that holds the area, which is widest on the side nearer to a pole.
func (a *Area) bounds() (low, high Point) {
	north := a.North / earthRadius / radiansPerDegree
	east := a.East / earthRadius / math.Cos(radians(math.Abs(a.Centre.Latitude)+north)) / radiansPerDegree
	return Point{a.Centre.Longitude - east, a.Centre.Latitude - north}, Point{a.Centre.Longitude + east, a.Centre.Latitude + north}
}

// depth guesses that of cells which are about as large as the area. Cells are narrower near the poles.
func (a *Area) depth() int {
	const halfEquator = 20037726.37
	reach := a.East
	if a.Box {
		reach = math.Hypot(a.East, a.North)
	}
	if reach == 0 {
		return finest
	}
	depth := -1
	for ; reach < halfEquator; reach *= 2 {
		depth++
	}
	for _, parallel := range [...]float64{66, 80} {
		if math.Abs(a.Centre.Latitude) > parallel {
			depth--
		}
	}
	return min(max(depth, 1), finest)
}

// moved returns a neighbour. The map wraps round at its edges.
func (c cell) moved(east, north int) cell {
	last := uint32(1)<<c.depth - 1
	if east != 0 {
		c.x = (c.x + uint32(east)) & last
	}
	if north != 0 {
		c.y = (c.y + uint32(north)) & last
	}
	return c
}

// surrounds reports whether the cell's neighbours reach as far as two corners.
func (c cell) surrounds(low, high Point) bool {
	from, _ := c.moved(-1, -1).corners()
	_, to := c.moved(1, 1).corners()
	return from.Longitude <= low.Longitude && from.Latitude <= low.Latitude && to.Longitude >= high.Longitude && to.Latitude >= high.Latitude
}

func (c cell) span() Span {
	shift := 2 * (finest - c.depth)
	return Span{float64(c.number() << shift), float64((c.number() + 1) << shift)}
}
