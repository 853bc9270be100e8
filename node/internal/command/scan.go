package command

import (
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
)

// scanFilter is the options of SCAN and its kin.
type scanFilter struct {
	pattern []byte
	count   int
	kind    []byte // nil means any
}

func parseScanFilter(args [][]byte, typed bool) (f scanFilter, err error) {
	f = scanFilter{pattern: []byte("*"), count: defaultScanCount}
	for ; len(args) > 0; args = args[2:] {
		switch {
		case len(args) == 1:
			return f, errSyntax
		case is(args[0], "MATCH"):
			if f.pattern = args[1]; len(f.pattern) > maxPattern {
				return f, errLongPattern
			}
		case is(args[0], "COUNT"):
			if _, err = integer(args[1]); err != nil {
				return f, err
			}
			if f.count, err = integerFrom(args[1], 1, errSyntax); err != nil {
				return f, err
			}
		case is(args[0], "TYPE") && typed:
			f.kind = append([]byte{}, args[1]...)
		default:
			return f, errSyntax
		}
	}
	return f, nil
}

// page opens a scan's reply. The array of what was found follows.
func (c *Client) page(next uint64) {
	c.out.Array(2)
	c.out.BulkString(strconv.FormatUint(next, 10))
}

func scan(c *Client, args [][]byte) error {
	cursor, err := scanCursor(args[0])
	if err != nil {
		return err
	}
	filter, err := parseScanFilter(args[1:], true)
	if err != nil {
		return err
	}
	listed, next, err := c.live(cursor, filter.count)
	var names [][]byte
	for _, key := range listed {
		if matches(filter.pattern, key.Name) && (filter.kind == nil || is(filter.kind, key.Kind.String())) {
			names = append(names, key.Name)
		}
	}
	c.page(next)
	c.bulks(names)
	return err
}

func scanElements(kind crdt.Kind) handler {
	return func(c *Client, args [][]byte) error {
		cursor, err := scanCursor(args[1])
		if err != nil {
			return err
		}
		o, err := c.lookup(args[0], kind)
		if err != nil {
			return err
		}
		filter, err := parseScanFilter(args[2:], false)
		if err != nil && o.Kind != crdt.None { // Redis looks at the options only if there is a key
			return err
		}
		if err := c.letGo(o, min(filter.count, o.Len())); err != nil {
			return err
		}
		found, next := o.Scan(cursor, filter.count)
		found = slices.DeleteFunc(found, func(e crdt.Element) bool { return !matches(filter.pattern, e.Name) })
		c.page(next)
		c.out.Array(len(found) * either(kind == crdt.Set, 1, 2))
		for _, e := range found {
			if c.out.Bulk(e.Name); kind == crdt.Hash {
				c.out.Bulk(e.Text)
			} else if kind == crdt.ZSet {
				c.out.DoubleAsBulk(e.Score)
			}
		}
		return nil
	}
}
