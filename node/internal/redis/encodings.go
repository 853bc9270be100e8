package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// Sluice holds values in its own ways. OBJECT ENCODING names the way in which a Redis with its default
// settings would hold the value if it loaded it now, since tools go by those names. These are the settings.
const (
	maxEmbedded     = 44      // bytes of a string
	maxPacked       = 128     // members of a set or a sorted set
	maxPackedFields = 512     // of a hash, and integers of a set
	maxPackedText   = 64      // bytes of each
	maxPackedList   = 8 << 10 // bytes in all
)

// allElements reports whether a collection has at most so many elements, all of which pass a test.
func allElements(o *crdt.Object, most int, pass func(crdt.Element) bool) bool {
	if o.Len() > most {
		return false
	}
	for e := range o.Unordered() {
		if !pass(e) {
			return false
		}
	}
	return true
}

func isShort(e crdt.Element) bool { return max(len(e.Name), len(e.Text)) <= maxPackedText }

func listEncoding(o *crdt.Object) string {
	const perElement = 2
	size := 0
	for text := range o.Texts(0, o.Len(), crdt.Left) {
		size += len(text) + perElement
		if size > maxPackedList {
			return "quicklist"
		}
	}
	return "listpack"
}

func encodingOf(o *crdt.Object) string {
	switch o.Kind {
	case crdt.String:
		if o.TextLen() > maxEmbedded {
			return "raw"
		}
		return either(isInteger(o.Text()), "int", "embstr")
	case crdt.Hash:
		return either(allElements(o, maxPackedFields, isShort), "listpack", "hashtable")
	case crdt.Set:
		if allElements(o, maxPackedFields, func(e crdt.Element) bool { return isInteger(e.Name) }) {
			return "intset"
		}
		return either(allElements(o, maxPacked, isShort), "listpack", "hashtable")
	case crdt.ZSet:
		return either(allElements(o, maxPacked, isShort), "listpack", "skiplist")
	case crdt.List:
		return listEncoding(o)
	default:
		return o.Kind.String()
	}
}

// aboutValue replies with null if the key is unset.
func aboutValue(reply func(*engine.Context, *crdt.Object)) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], engine.AnyKind)
		if err == nil && o.Kind == crdt.None {
			c.Out.Null()
		} else if err == nil {
			reply(c, o)
		}
		return err
	}
}

func replyEncoding(c *engine.Context, o *crdt.Object) { c.Out.BulkString(encodingOf(o)) }

func replyReferences(c *engine.Context, _ *crdt.Object) { c.Out.Int(1) }
