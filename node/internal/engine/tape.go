package engine

import (
	"encoding/binary"
	"math"

	"github.com/sluicedb/sluice/internal/codec"
)

// tape is a Reply that records its values, so that another node can play them to a client in that
// client's protocol. Each value is a tag, and then a number or a text with its length.
type tape struct {
	bytes []byte
	nests bool
}

// The tags. They are on the wire.
const (
	tagOK byte = iota + 1
	tagStatus
	tagError
	tagInt
	tagUint
	tagDouble
	tagDoubleAsBulk
	tagBulk
	tagVerbatim
	tagNull
	tagNullArray
	tagArray
	tagSet
	tagMap
	tagFormatted
	tagBool
	tagBigNumber
	tagEnd // of one command's reply
)

func (t *tape) tag(tag byte) { t.bytes = append(t.bytes, tag) }

func (t *tape) number(tag byte, n uint64) { t.bytes = binary.AppendUvarint(append(t.bytes, tag), n) }

func (t *tape) text(tag byte, text string) {
	t.number(tag, uint64(len(text)))
	t.bytes = append(t.bytes, text...)
}

func (t *tape) OK()                           { t.tag(tagOK) }
func (t *tape) Status(text string)            { t.text(tagStatus, text) }
func (t *tape) Error(line string)             { t.text(tagError, line) }
func (t *tape) Int(n int64)                   { t.number(tagInt, uint64(n)) }
func (t *tape) Uint(n uint64)                 { t.number(tagUint, n) }
func (t *tape) Double(f float64)              { t.number(tagDouble, math.Float64bits(f)) }
func (t *tape) DoubleAsBulk(f float64)        { t.number(tagDoubleAsBulk, math.Float64bits(f)) }
func (t *tape) Bulk(text []byte)              { t.bytes = codec.AppendLongBytes(append(t.bytes, tagBulk), text) }
func (t *tape) BulkString(text string)        { t.text(tagBulk, text) }
func (t *tape) Verbatim(text string)          { t.text(tagVerbatim, text) }
func (t *tape) Formatted(format, text string) { t.text(tagFormatted, format+text) }
func (t *tape) Bool(b bool)                   { t.number(tagBool, uint64(countTrue(b))) }
func (t *tape) BigNumber(digits string)       { t.text(tagBigNumber, digits) }
func (t *tape) Null()                         { t.tag(tagNull) }
func (t *tape) NullArray()                    { t.tag(tagNullArray) }
func (t *tape) Array(n int)                   { t.number(tagArray, uint64(n)) }
func (t *tape) Set(n int)                     { t.number(tagSet, uint64(n)) }
func (t *tape) Map(pairs int)                 { t.number(tagMap, uint64(pairs)) }
func (t *tape) NestsPairs() bool              { return t.nests }
func (t *tape) Len() int                      { return len(t.bytes) }
func (t *tape) Truncate(n int)                { t.bytes = t.bytes[:n] }

// play writes one command's reply from a tape, and reports whether it is an error.
func (t *Table) play(r *codec.Reader, out Reply) (failed bool) {
	for {
		switch r.Byte() {
		case tagOK:
			out.OK()
		case tagStatus:
			out.Status(string(r.Bytes()))
		case tagError:
			t.ReplyError(out, string(r.Bytes()))
			failed = true
		case tagInt:
			out.Int(int64(r.Uvarint()))
		case tagUint:
			out.Uint(r.Uvarint())
		case tagDouble:
			out.Double(math.Float64frombits(r.Uvarint()))
		case tagDoubleAsBulk:
			out.DoubleAsBulk(math.Float64frombits(r.Uvarint()))
		case tagBulk:
			out.Bulk(r.Bytes())
		case tagVerbatim:
			out.Verbatim(string(r.Bytes()))
		case tagFormatted:
			both := codec.NewReader(r.Bytes())
			out.Formatted(string(both.Take(3)), string(both.Rest()))
		case tagBool:
			out.Bool(r.Uvarint() != 0)
		case tagBigNumber:
			out.BigNumber(string(r.Bytes()))
		case tagNull:
			out.Null()
		case tagNullArray:
			out.NullArray()
		case tagArray:
			out.Array(int(r.Uvarint()))
		case tagSet:
			out.Set(int(r.Uvarint()))
		case tagMap:
			out.Map(int(r.Uvarint()))
		case tagEnd:
			return failed
		default:
			r.Fail()
			return true
		}
	}
}
