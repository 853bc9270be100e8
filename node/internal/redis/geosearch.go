package redis

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/geo"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// geoForm is what tells the commands that search apart.
type geoForm struct {
	name        string // of GEOSEARCH and GEOSEARCHSTORE, whose area is among the options
	centreWords int    // of the others, in which the centre and the radius follow the key
	stores      bool
}

// geoQuery is one search.
type geoQuery struct {
	geoForm
	index *crdt.Object
	area  geo.Area
	unit  float64

	fromMember, fromPoint, byRadius   bool
	withDistance, withHash, withPoint bool
	order                             int // 1 for the nearest first, -1 for the farthest, and otherwise 0
	count                             int // zero means all
	anyWillDo                         bool

	destination   [][]byte // one, or none
	storeDistance bool
}

// nearby is a member that a search has found.
type nearby struct {
	crdt.Scored
	distance float64
}

func (q *geoQuery) centreOn(member []byte) error {
	score, present := q.index.Score(member)
	if !present && q.index.Kind != crdt.None {
		return engine.Failf("could not decode requested zset member")
	}
	q.area.Centre = geo.At(score)
	return nil
}

// parseRadius reads a length and its unit.
func (q *geoQuery) parseRadius(args [][]byte) error {
	radius, err := double(args[0])
	if err != nil {
		return engine.Failf("need numeric radius")
	} else if radius < 0 {
		return engine.Failf("radius cannot be negative")
	}
	q.unit, err = parseUnit(args[1])
	q.byRadius, q.area.East, q.area.North = true, radius*q.unit, radius*q.unit
	return err
}

// parseBox reads a width, a height and their unit.
func (q *geoQuery) parseBox(args [][]byte) error {
	width, badWidth := double(args[0])
	height, badHeight := double(args[1])
	switch {
	case badWidth != nil:
		return engine.Failf("need numeric width")
	case badHeight != nil:
		return engine.Failf("need numeric height")
	case width < 0 || height < 0:
		return engine.Failf("height or width cannot be negative")
	}
	unit, err := parseUnit(args[2])
	q.unit, q.area.Box, q.area.East, q.area.North = unit, true, width*unit/2, height*unit/2
	return err
}

// parseCircle reads the centre and the radius of GEORADIUS and its kin.
func (q *geoQuery) parseCircle(args [][]byte) (err error) {
	switch {
	case q.centreWords == 2:
		q.area.Centre, err = parsePoint(args)
	case q.index.Kind == crdt.None: // Redis does not look at the radius then
		return nil
	default:
		err = q.centreOn(args[0])
	}
	if err != nil {
		return err
	}
	return q.parseRadius(args[q.centreWords:])
}

// takeArea reads one of the options that give GEOSEARCH its area, and returns the words after it.
func (q *geoQuery) takeArea(word []byte, rest [][]byte) (_ [][]byte, err error) {
	switch {
	case engine.Is(word, "FROMMEMBER") && len(rest) >= 1 && !q.fromPoint:
		q.fromMember = true
		return rest[1:], q.centreOn(rest[0])
	case engine.Is(word, "FROMLONLAT") && len(rest) >= 2 && !q.fromMember:
		q.fromPoint = true
		q.area.Centre, err = parsePoint(rest)
		return rest[2:], err
	case engine.Is(word, "BYRADIUS") && len(rest) >= 2 && !q.area.Box:
		return rest[2:], q.parseRadius(rest)
	case engine.Is(word, "BYBOX") && len(rest) >= 3 && !q.byRadius:
		return rest[3:], q.parseBox(rest)
	}
	return nil, engine.ErrSyntax
}

// takeOption returns the words after the first option.
func (q *geoQuery) takeOption(word []byte, rest [][]byte) (_ [][]byte, err error) {
	switch {
	case engine.Is(word, "WITHDIST"):
		q.withDistance = true
	case engine.Is(word, "WITHHASH"):
		q.withHash = true
	case engine.Is(word, "WITHCOORD"):
		q.withPoint = true
	case engine.Is(word, "ANY"):
		q.anyWillDo = true
	case engine.Is(word, "ASC"):
		q.order = 1
	case engine.Is(word, "DESC"):
		q.order = -1
	case engine.Is(word, "COUNT") && len(rest) > 0:
		if _, err = integer(rest[0]); err == nil {
			q.count, err = integerFrom(rest[0], 1, engine.Failf("COUNT must be > 0"))
		}
		rest = rest[1:]
	case q.centreWords == 0 && q.stores && engine.Is(word, "STOREDIST"):
		q.storeDistance = true
	case q.centreWords == 0:
		return q.takeArea(word, rest)
	case q.stores && len(rest) > 0 && (engine.Is(word, "STORE") || engine.Is(word, "STOREDIST")):
		q.destination, q.storeDistance, rest = rest[:1], engine.Is(word, "STOREDIST"), rest[1:]
	default:
		err = engine.ErrSyntax
	}
	return rest, err
}

// parse reads the words after the key of the index.
func (q *geoQuery) parse(args [][]byte) (err error) {
	if q.centreWords > 0 {
		err = q.parseCircle(args)
		args = args[q.centreWords+2:]
	}
	for len(args) > 0 && err == nil {
		args, err = q.takeOption(args[0], args[1:])
	}
	switch {
	case err != nil:
	case q.destination != nil && q.details() > 0:
		err = engine.Failf("%s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", cmp.Or(q.name, "STORE option in GEORADIUS"))
	case q.centreWords == 0 && !q.fromMember && !q.fromPoint:
		err = engine.Failf("exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", q.name)
	case q.centreWords == 0 && !q.byRadius && !q.area.Box:
		err = engine.Failf("exactly one of BYRADIUS and BYBOX can be specified for %s", q.name)
	case q.anyWillDo && q.count == 0:
		err = engine.Failf("the ANY argument requires COUNT argument")
	case q.count > 0 && q.order == 0 && !q.anyWillDo:
		q.order = 1
	}
	return err
}

// details returns how many values the reply has for each member, beside its name.
func (q *geoQuery) details() int { return btoi(q.withDistance) + btoi(q.withHash) + btoi(q.withPoint) }

// scan returns the members in the area, in the order of their cells.
func (q *geoQuery) scan(c *engine.Context) (found []nearby) {
	ranking := q.index.Ranking()
	for _, span := range q.area.Spans() {
		from := ranking.Search(func(s crdt.Scored) bool { return s.Score >= span.From })
		for member := range ranking.Range(from, ranking.Len(), false) {
			if member.Score >= span.To {
				break
			}
			c.Session.Spend(1)
			if distance, inside := q.area.Holds(geo.At(member.Score)); inside {
				found = append(found, nearby{member, distance})
			}
			if q.anyWillDo && len(found) == q.count {
				return found
			}
		}
	}
	return found
}

func (q *geoQuery) reply(c *engine.Context, found []nearby) {
	c.Out.Array(len(found))
	for _, member := range found {
		if q.details() > 0 {
			c.Out.Array(1 + q.details())
		}
		c.Out.Bulk(member.Name)
		if q.withDistance {
			replyDistance(c, member.distance/q.unit)
		}
		if q.withHash {
			c.Out.Int(int64(member.Score))
		}
		if q.withPoint {
			replyPoint(c, geo.At(member.Score))
		}
	}
}

func (q *geoQuery) store(c *engine.Context, found []nearby) error {
	members := listOf[crdt.Element](c, len(found))
	for _, member := range found {
		members = append(members, crdt.Element{Name: bytes.Clone(member.Name), Score: either(q.storeDistance, member.distance/q.unit, member.Score)})
	}
	return replyCount(c, len(members), storeElements(c, q.destination[0], crdt.ZSet, slices.Values(members)))
}

func geoSearch(form geoForm) engine.Handler {
	return func(c *engine.Context, args [][]byte) (err error) {
		q := geoQuery{geoForm: form}
		if q.stores && q.centreWords == 0 {
			q.destination, args = args[:1], args[1:]
		}
		q.index, err = c.Lookup(args[0], crdt.ZSet)
		if err == nil {
			err = q.parse(args[1:])
		}
		if err != nil {
			return err
		}
		found := q.scan(c)
		if q.order != 0 {
			sortStably(found, func(a, b *nearby) int { return q.order * cmp.Compare(a.distance, b.distance) })
		}
		found = found[:min(len(found), orAll(q.count))]
		if q.destination != nil {
			return q.store(c, found)
		}
		q.reply(c, found)
		return nil
	}
}
