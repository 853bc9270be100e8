package engine

// Reply receives what a command answers, as a sequence of values. The values of a list or a
// map follow the call that opens it. No method keeps a slice that it is given.
type Reply interface {
	OK()
	// Status is a short word or line, which holds no line end.
	Status(text string)
	// Error is a line whose first word is its code.
	Error(line string)
	Int(n int64)
	Uint(n uint64)
	Double(f float64)
	// DoubleAsBulk is a number that every protocol shows as a string.
	DoubleAsBulk(f float64)
	Bulk(text []byte)
	BulkString(text string)
	// Verbatim is text for people, which tools print without quoting.
	Verbatim(text string)
	// Formatted, Bool and BigNumber are the types of RESP3 that only a script gives. format has three letters.
	Formatted(format, text string)
	Bool(b bool)
	BigNumber(digits string)
	Null()
	NullArray()

	Array(n int)
	Set(n int)
	Map(pairs int)
	// NestsPairs reports whether a member and its value go in a list of their own, as in RESP3.
	NestsPairs() bool

	// Len grows with each value, by about its size in bytes.
	Len() int
	// Truncate takes back every value since Len returned n.
	Truncate(n int)
}

// MaxReply bounds a reply that can be far longer than the keys it comes from.
const MaxReply = 1 << 30

// ErrLongReply refuses a reply past MaxReply.
var ErrLongReply = Limit(Failf("the reply would be longer than 1 GiB; ask for less at a time"))

// TextField writes one pair of a map.
func TextField(out Reply, name, value string) {
	out.BulkString(name)
	out.BulkString(value)
}

// IntField writes one pair of a map.
func IntField(out Reply, name string, value int64) {
	out.BulkString(name)
	out.Int(value)
}

// Bulks writes a list of strings.
func Bulks(out Reply, values [][]byte) {
	out.Array(len(values))
	for _, value := range values {
		out.Bulk(value)
	}
}
