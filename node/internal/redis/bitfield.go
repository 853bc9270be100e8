package redis

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// fieldVerb is what one operation of BITFIELD does.
type fieldVerb int

const (
	getField fieldVerb = iota
	setField
	incrField
)

// overflowRule says what becomes of a number that a field cannot hold.
type overflowRule int

const (
	wrapAround overflowRule = iota
	saturate
	refuse
)

// fieldOp is one operation of BITFIELD, on an integer of some width at some bit.
type fieldOp struct {
	verb     fieldVerb
	overflow overflowRule
	signed   bool
	width    int64
	offset   int64
	operand  int64
}

func parseOverflowRule(word []byte) (overflowRule, error) {
	for rule, name := range []string{wrapAround: "WRAP", saturate: "SAT", refuse: "FAIL"} {
		if engine.Is(word, name) {
			return overflowRule(rule), nil
		}
	}
	return 0, engine.Failf("Invalid OVERFLOW type specified")
}

// parse reads `encoding offset [operand]`.
func (op *fieldOp) parse(args [][]byte) (err error) {
	digits, signed := bytes.CutPrefix(engine.CString(args[0]), []byte("i"))
	unsigned := false
	if !signed {
		digits, unsigned = bytes.CutPrefix(digits, []byte("u"))
	}
	width, ok := crdt.ParseInt(digits)
	if !ok || width < 1 || !(signed && width <= 64 || unsigned && width < 64) { //nolint:staticcheck // it reads better as the two that are allowed
		return engine.Failf("Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	op.signed, op.width = signed, width
	op.offset, err = bitOffset(args[1], width)
	if err == nil && len(args) > 2 {
		op.operand, err = integer(args[2])
	}
	return err
}

// parseFieldOps also returns the length that the string must have for those that write, or zero if none does.
func parseFieldOps(args [][]byte) (ops []fieldOp, reach int64, err error) {
	var op fieldOp
	for len(args) > 0 && err == nil {
		words := 4
		switch {
		case engine.Is(args[0], "OVERFLOW") && len(args) >= 2:
			op.overflow, err = parseOverflowRule(args[1])
			args = args[2:]
			continue
		case engine.Is(args[0], "GET") && len(args) >= 3:
			op.verb, words = getField, 3
		case engine.Is(args[0], "SET") && len(args) >= 4:
			op.verb = setField
		case engine.Is(args[0], "INCRBY") && len(args) >= 4:
			op.verb = incrField
		default:
			return nil, 0, engine.ErrSyntax
		}
		err = op.parse(args[1:words])
		if op.verb != getField {
			reach = max(reach, op.end())
		}
		ops, args = append(ops, op), args[words:]
	}
	return ops, reach, err
}

// end returns the place of the first byte after the field.
func (op *fieldOp) end() int64 { return (op.offset + op.width + 7) / 8 }

// read returns the bytes that the field lies in, which last until the next call, and its value.
func (op *fieldOp) read(c *engine.Context, o *crdt.Object) (around []byte, n int64) {
	around = c.Scratch[:op.end()-op.offset/8]
	o.ReadPadded(around, int(op.offset/8))
	for bit := op.offset % 8; bit < op.offset%8+op.width; bit++ {
		n = n<<1 | int64(btoi(around[bit/8]&bitMask(bit) != 0))
	}
	return around, op.wrap(n)
}

// place puts a value among the bytes that read has returned.
func (op *fieldOp) place(around []byte, n int64) {
	for bit := op.offset%8 + op.width - 1; bit >= op.offset%8; bit-- {
		around[bit/8] = around[bit/8]&^bitMask(bit) | byte(n&1)*bitMask(bit)
		n >>= 1
	}
}

// wrap keeps the bits of a number that the field has room for.
func (op *fieldOp) wrap(n int64) int64 {
	spare := 64 - op.width
	return either(op.signed, n<<spare>>spare, int64(uint64(n)<<spare>>spare))
}

// result returns the value that a write leaves, or false if it is refused.
func (op *fieldOp) result(old int64) (n int64, allowed bool) {
	most := int64(uint64(1)<<(op.width-int64(btoi(op.signed))) - 1)
	least := either(op.signed, -most-1, 0)
	n = op.operand
	above, below := n > most, n < least
	if op.verb == incrField {
		n += old
		wrapped := n < old != (op.operand < 0) // beyond 64 bits
		above, below = either(wrapped, op.operand > 0, n > most), either(wrapped, op.operand < 0, n < least)
	} else if !op.signed && below { // Redis takes it for a very large number
		above, below = true, false
	}
	if op.overflow == saturate && (above || below) {
		return either(above, most, least), true
	}
	return op.wrap(n), op.overflow != refuse || !above && !below
}

// write runs a SET or an INCRBY. Even one that is refused lengthens the string.
func (op *fieldOp) write(c *engine.Context, o *crdt.Object, change *crdt.Change) error {
	around, old := op.read(c, o)
	if n, allowed := op.result(old); allowed {
		op.place(around, n)
		c.Out.Int(either(op.verb == setField, old, n))
	} else {
		c.Out.Null()
	}
	o.WriteBits(change, int(op.offset/8), around)
	return nil
}

// bitFieldAgreement has every write decided, since a number whose bits came from two writers would be neither's.
func bitFieldAgreement(args [][]byte) engine.Agreement {
	_, reach, err := parseFieldOps(args[1:])
	return oneWinnerIf(err == nil && reach > 0)
}

func bitField(mayWrite bool) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		ops, reach, err := parseFieldOps(args[1:])
		switch {
		case err != nil:
		case reach == 0:
			_, err = c.Lookup(args[0], crdt.String)
		case !mayWrite:
			err = engine.Failf("BITFIELD_RO only supports the GET subcommand")
		case reach > maxString:
			err = errLongString
		}
		if err != nil {
			return err
		}
		c.Out.Array(len(ops))
		for _, op := range ops {
			if op.verb != getField {
				if err := c.Change(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error { return op.write(c, o, change) }); err != nil {
					return err
				}
				continue
			}
			o, err := c.Open(args[0], crdt.String)
			if err != nil {
				return err
			}
			_, n := op.read(c, o)
			c.Out.Int(n)
		}
		return nil
	}
}
