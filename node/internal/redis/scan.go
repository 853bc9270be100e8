package redis

import (
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// scanFilter is the options of SCAN and its kin.
type scanFilter struct {
	pattern  []byte
	count    int
	kind     []byte // nil means any
	noValues bool
}

// parseScanFilter reads the options for a collection of some kind, or with AnyKind those for the keys.
func parseScanFilter(args [][]byte, of crdt.Kind) (f scanFilter, err error) {
	f = scanFilter{pattern: []byte("*"), count: defaultScanCount}
	for words := 0; len(args) > 0; args = args[words:] {
		words = 2
		switch {
		case engine.Is(args[0], "NOVALUES") && of != crdt.Hash:
			return f, engine.Failf("NOVALUES option can only be used in HSCAN")
		case engine.Is(args[0], "NOVALUES"), engine.Is(args[0], "NOSCORES") && of == crdt.ZSet:
			f.noValues, words = true, 1
		case len(args) == 1:
			return f, engine.ErrSyntax
		case engine.Is(args[0], "MATCH"):
			f.pattern = args[1]
			if len(f.pattern) > glob.MaxPattern {
				return f, engine.ErrLongPattern
			}
		case engine.Is(args[0], "COUNT"):
			_, err = integer(args[1])
			if err != nil {
				return f, err
			}
			f.count, err = integerFrom(args[1], 1, engine.ErrSyntax)
			if err != nil {
				return f, err
			}
		case engine.Is(args[0], "TYPE") && of == engine.AnyKind:
			f.kind = append([]byte{}, args[1]...)
		default:
			return f, engine.ErrSyntax
		}
	}
	return f, nil
}

// openPage opens a scan's reply. The array of what was found follows.
func openPage(c *engine.Context, next uint64) {
	c.Out.Array(2)
	c.Out.BulkString(strconv.FormatUint(next, 10))
}

func scan(c *engine.Context, args [][]byte) error {
	cursor, err := scanCursor(args[0])
	if err != nil {
		return err
	}
	filter, err := parseScanFilter(args[1:], engine.AnyKind)
	if err != nil {
		return err
	}
	listed, next, err := liveKeys(c, cursor, filter.count)
	var names [][]byte
	for _, key := range listed {
		if matches(filter.pattern, key.Name) && (filter.kind == nil || engine.Is(filter.kind, key.Kind.String())) {
			names = append(names, key.Name)
		}
	}
	openPage(c, next)
	engine.Bulks(c.Out, names)
	return err
}

func scanElements(kind crdt.Kind) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		cursor, err := scanCursor(args[1])
		if err != nil {
			return err
		}
		o, err := c.Lookup(args[0], kind)
		if err != nil {
			return err
		}
		filter, err := parseScanFilter(args[2:], kind)
		if err != nil && o.Kind != crdt.None { // Redis looks at the options only if there is a key
			return err
		}
		found, next := o.Scan(cursor, filter.count)
		found = slices.DeleteFunc(found, func(e crdt.Element) bool { return !matches(filter.pattern, e.Name) })
		openPage(c, next)
		c.Out.Array(len(found) * either(kind == crdt.Set || filter.noValues, 1, 2))
		for _, e := range found {
			c.Out.Bulk(e.Name)
			if kind == crdt.ZSet && !filter.noValues {
				c.Out.DoubleAsBulk(e.Score)
			} else if kind == crdt.Hash && !filter.noValues {
				c.Out.Bulk(e.Text)
			}
		}
		return nil
	}
}
