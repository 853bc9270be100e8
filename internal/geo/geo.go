// Package geo is the geometry of Redis's geospatial indexes: how a place becomes the score of a sorted set's member,
// how far apart two places are, and which scores a search must look at.
package geo

import "math"

const (
	// MaxLongitude and MaxLatitude bound the places that can be indexed, which are those of a Web Mercator map.
	MaxLongitude = 180
	MaxLatitude  = 85.05112878

	// earthRadius is in metres, as all lengths here are.
	earthRadius = 6372797.560856
	// finest is how many times a score halves the map along each axis.
	finest = 26
)

// Point is a place, in degrees.
type Point struct{ Longitude, Latitude float64 }

// Valid reports whether the place can be indexed.
func (p Point) Valid() bool {
	return math.Abs(p.Longitude) <= MaxLongitude && math.Abs(p.Latitude) <= MaxLatitude
}

// Score returns the number of the smallest cell that holds the place.
func (p Point) Score() float64 { return float64(p.cell(finest).number()) }

// At returns the middle of the cell that a score stands for.
func At(score float64) Point {
	number := uint64(int64(score))
	low, high := cell{gather(number >> 1), gather(number), finest}.corners()
	return Point{
		min(max((low.Longitude+high.Longitude)/2, -MaxLongitude), MaxLongitude),
		min(max((low.Latitude+high.Latitude)/2, -MaxLatitude), MaxLatitude),
	}
}

// AppendHash appends the standard geohash, whose map reaches the poles. A score has no bits for the last of its 11 letters.
func (p Point) AppendHash(dst []byte) []byte {
	const letters = "0123456789bcdefghjkmnpqrstuvwxyz"
	number := cell{stripe(p.Longitude, MaxLongitude, finest), stripe(p.Latitude, 90, finest), finest}.number()
	for shift := 2*finest - 5; shift >= 0; shift -= 5 {
		dst = append(dst, letters[number>>shift&31])
	}
	return append(dst, letters[0])
}

const radiansPerDegree = math.Pi / 180

func radians(degrees float64) float64 { return float64(degrees * radiansPerDegree) }

// northward returns the distance between two parallels.
func northward(from, to float64) float64 { return earthRadius * math.Abs(radians(to)-radians(from)) }

// Distance returns the length of the shortest way over a spherical earth, by the haversine formula.
func Distance(a, b Point) float64 {
	across := math.Sin((radians(b.Longitude) - radians(a.Longitude)) / 2)
	if across == 0 {
		return northward(a.Latitude, b.Latitude)
	}
	from, to := radians(a.Latitude), radians(b.Latitude)
	up := math.Sin((to - from) / 2)
	return 2 * earthRadius * math.Asin(math.Sqrt(min(up*up+math.Cos(from)*math.Cos(to)*across*across, 1)))
}

// cell is one part of a map that has been halved depth times along each axis. x counts from the west and y from the south.
type cell struct {
	x, y  uint32
	depth int
}

func (p Point) cell(depth int) cell {
	return cell{stripe(p.Longitude, MaxLongitude, depth), stripe(p.Latitude, MaxLatitude, depth), depth}
}

// stripe returns the part of an axis, which runs from -limit to limit, that an angle lies in.
func stripe(angle, limit float64, depth int) uint32 {
	return uint32((angle + limit) / (2 * limit) * float64(int(1)<<depth))
}

// edge returns the angle at which a stripe begins. The conversion keeps every processor's rounding the same.
func edge(stripe uint32, limit float64, depth int) float64 {
	return float64(float64(stripe)/float64(int(1)<<depth)*(2*limit)) - limit
}

// corners returns the south-western and the north-eastern one.
func (c cell) corners() (low, high Point) {
	return Point{edge(c.x, MaxLongitude, c.depth), edge(c.y, MaxLatitude, c.depth)},
		Point{edge(c.x+1, MaxLongitude, c.depth), edge(c.y+1, MaxLatitude, c.depth)}
}

// number interleaves the bits of x and y, so that the cells within a larger one have consecutive numbers.
func (c cell) number() uint64 { return spread(c.x)<<1 | spread(c.y) }

// lanes[i] has runs of 2^i ones between as many zeros.
var lanes = [...]uint64{0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff}

// spread moves bit i to place 2i.
func spread(bits uint32) uint64 {
	n := uint64(bits)
	for i := len(lanes) - 2; i >= 0; i-- {
		n = (n | n<<(1<<i)) & lanes[i]
	}
	return n
}

// gather undoes spread, and ignores the odd bits.
func gather(n uint64) uint32 {
	n &= lanes[0]
	for i := range len(lanes) - 1 {
		n = (n | n>>(1<<i)) & lanes[i+1]
	}
	return uint32(n)
}
