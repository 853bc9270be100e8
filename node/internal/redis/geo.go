package redis

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/geo"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

func geoGroup() engine.Group {
	const order, details = " [ASC|DESC] [COUNT count [ANY]]", " [WITHCOORD] [WITHDIST] [WITHHASH]"
	const radius, stores = " radius M|KM|FT|MI" + details + order, " [STORE key] [STOREDIST key]"
	const area = " FROMMEMBER|FROMLONLAT place ... BYRADIUS|BYBOX size ... M|KM|FT|MI" + order
	return engine.Group{Name: "geo", Summary: "A geospatial index is a sorted set whose scores are places, and merges as one.",
		Route: engine.ToKeys, Events: pubsub.SortedSets, Level: raftfsm.Level2, Rows: []engine.Row{
			{Name: "GEOADD", Form: "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]", Keys: engine.OneKey, Traits: adds | compound,
				Agreement: engine.OneWinner, Options: geoAddAgreement, Event: "zadd", Element: geoAddElement, Run: geoAdd,
				Summary: "Adds members or moves them, and returns how many were new."},
			{Name: "GEOPOS", Form: "key [member ...]", Keys: engine.OneKey, Traits: reads, Run: each(crdt.ZSet, replyPosition),
				Summary: "Returns the longitude and latitude of members."},
			{Name: "GEOHASH", Form: "key [member ...]", Keys: engine.OneKey, Traits: reads, Run: each(crdt.ZSet, replyGeohash),
				Summary: "Returns the standard geohash of members."},
			{Name: "GEODIST", Form: "key member member [M|KM|FT|MI]", Keys: engine.OneKey, Traits: reads, Run: geoDist,
				Summary: "Returns the distance between two members, or null."},
			{Name: "GEOSEARCH", Form: "key" + area + details, Keys: engine.OneKey, Traits: reads, Run: geoSearch(geoForm{name: "GEOSEARCH"}),
				Summary: "Returns the members within a radius, or a width and a height, around a member, or a longitude and a latitude."},
			{Name: "GEOSEARCHSTORE", Form: "destination source" + area + " [STOREDIST]", Keys: engine.TwoKeys, Traits: adds | compound, Agreement: engine.InTurn,
				Run:     geoSearch(geoForm{name: "GEOSEARCHSTORE", stores: true}),
				Summary: "Stores GEOSEARCH's result, with places or distances as scores, and returns its size."},
			{Name: "GEORADIUS", Form: "key longitude latitude" + radius + stores, Keys: engine.RadiusKeys, Traits: adds | compound, Agreement: engine.InTurn, Options: storeAgreement, Event: "georadiusstore",
				Run:     geoSearch(geoForm{centreWords: 2, stores: true}),
				Summary: "Is GEOSEARCH or GEOSEARCHSTORE with FROMLONLAT and BYRADIUS."},
			{Name: "GEORADIUS_RO", Form: "key longitude latitude" + radius, Keys: engine.OneKey, Traits: reads, Run: geoSearch(geoForm{centreWords: 2}),
				Summary: "Is GEORADIUS, for reading."},
			{Name: "GEORADIUSBYMEMBER", Form: "key member" + radius + stores, Keys: engine.RadiusKeys, Traits: adds | compound, Agreement: engine.InTurn, Options: storeAgreement, Event: "georadiusstore",
				Run:     geoSearch(geoForm{centreWords: 1, stores: true}),
				Summary: "Is GEORADIUS around a member."},
			{Name: "GEORADIUSBYMEMBER_RO", Form: "key member" + radius, Keys: engine.OneKey, Traits: reads, Run: geoSearch(geoForm{centreWords: 1}),
				Summary: "Is GEORADIUSBYMEMBER, for reading."},
		}}
}

// parsePoint reads a longitude and a latitude.
func parsePoint(args [][]byte) (p geo.Point, err error) {
	p.Longitude, err = double(args[0])
	if err == nil {
		p.Latitude, err = double(args[1])
	}
	if err == nil && !p.Valid() {
		pair := fmt.Sprintf("%f,%f", p.Longitude, p.Latitude)
		err = engine.Failf("invalid longitude,latitude pair %s", strings.NewReplacer("+Inf", "inf", "Inf", "inf").Replace(pair))
	}
	return p, err
}

// parseUnit returns the metres in a unit of length.
func parseUnit(word []byte) (float64, error) {
	switch {
	case engine.Is(word, "M"):
		return 1, nil
	case engine.Is(word, "KM"):
		return 1000, nil
	case engine.Is(word, "FT"):
		return 0.3048, nil
	case engine.Is(word, "MI"):
		return 1609.34, nil
	}
	return 0, engine.Failf("unsupported unit provided. please use M, KM, FT, MI")
}

// parseGeoAdd returns the options, and the places and members after them.
func parseGeoAdd(args [][]byte) (z zaddition, triples [][]byte, err error) {
	triples = z.takeOptions(args)
	if len(triples) == 0 || len(triples)%3 != 0 || z.nx && z.xx || z.gt || z.lt || z.increment {
		err = engine.ErrSyntax
	}
	for i := 0; i < len(triples) && err == nil; i += 3 {
		_, err = parsePoint(triples[i:])
	}
	return z, triples, err
}

func geoAddAgreement(args [][]byte) engine.Agreement {
	z, _, err := parseGeoAdd(args[1:])
	if err != nil {
		return engine.Plain
	}
	return either(z.nx || z.xx, engine.OneWinner, z.unconditional())
}

// geoAddElement reads the plainest form of GEOADD.
func geoAddElement(args [][]byte) (name []byte, score float64, ok bool) {
	if len(args) != 3 {
		return nil, 0, false
	}
	p, _ := parsePoint(args)
	return args[2], p.Score(), true
}

func geoAdd(c *engine.Context, args [][]byte) error {
	z, triples, err := parseGeoAdd(args[1:])
	for ; len(triples) > 0 && err == nil; triples = triples[3:] {
		p, _ := parsePoint(triples)
		err = c.Change(args[0], crdt.ZSet, func(o *crdt.Object, change *crdt.Change) error { return z.add(o, change, triples[2], p.Score()) })
	}
	return replyCount(c, z.counted, err)
}

// replyPoint gives 17 decimals.
func replyPoint(c *engine.Context, p geo.Point) {
	c.Out.Array(2)
	for _, angle := range [...]float64{p.Longitude, p.Latitude} {
		text := bytes.TrimSuffix(bytes.TrimRight(strconv.AppendFloat(c.Scratch[:0], angle, 'f', 17, 64), "0"), []byte("."))
		if c.Out.NestsPairs() {
			rounded, _, _ := strtod(text)
			c.Out.Double(rounded)
		} else {
			c.Out.Bulk(text)
		}
	}
}

// replyDistance writes four decimals. It goes through an integer, since strconv is slow with a fixed number of them.
func replyDistance(c *engine.Context, distance float64) {
	const scale = 10_000
	n := int64(math.RoundToEven(distance * scale))
	text := strconv.AppendInt(c.Scratch[:0], n/scale, 10)
	point := len(text)
	text = strconv.AppendInt(text, scale+n%scale, 10)
	text[point] = '.'
	c.Out.Bulk(text)
}

func replyPosition(c *engine.Context, o *crdt.Object, name []byte) {
	if score, present := o.Score(name); present {
		replyPoint(c, geo.At(score))
	} else {
		c.Out.NullArray()
	}
}

func replyGeohash(c *engine.Context, o *crdt.Object, name []byte) {
	score, present := o.Score(name)
	replyBulkOrNull(c, geo.At(score).AppendHash(c.Scratch[:0]), present)
}

func geoDist(c *engine.Context, args [][]byte) (err error) {
	unit := 1.0
	if len(args) > 4 {
		err = engine.ErrSyntax
	} else if len(args) == 4 {
		unit, err = parseUnit(args[3])
	}
	if err != nil {
		return err
	}
	o, err := c.Lookup(args[0], crdt.ZSet)
	if err != nil {
		return err
	}
	from, hasFirst := o.Score(args[1])
	to, hasSecond := o.Score(args[2])
	if hasFirst && hasSecond {
		replyDistance(c, geo.Distance(geo.At(from), geo.At(to))/unit)
	} else {
		c.Out.Null()
	}
	return nil
}
