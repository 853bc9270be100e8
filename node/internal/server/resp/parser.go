package resp

import "fmt"

const (
	firstBuffer = 4 << 10
	keptBuffer  = 64 << 10 // a larger buffer is dropped once its command is done
	maxDigits   = 18       // of a length; fits an int64
	noBulk      = -1
)

// span locates an argument from the start of its command, so that it survives
// a move of the buffer.
type span struct{ from, to int32 }

// Parser turns a byte stream into commands. Read into Space, report the count
// to Received, then call Parse until the batch comes back empty.
//
// It resumes where it stopped, so a command that arrives in pieces is scanned
// once. The buffer grows only when it is full, never for a declared length.
type Parser struct {
	Limits Limits

	buf   []byte // the bytes received
	start int    // of the current command
	pos   int    // of the first byte not yet scanned

	// The multibulk command in progress.
	missing int // arguments still to come
	bulk    int // length of the argument whose header is read, or noBulk
	size    int // bytes declared so far
	spans   []span
}

// NewParser returns a parser at the start of a stream.
func NewParser(limits Limits) *Parser { return &Parser{Limits: limits, bulk: noBulk} }

// Space returns room for the next read. It invalidates the last Batch.
func (p *Parser) Space() []byte {
	pending, size := p.buf[p.start:], cap(p.buf)
	switch {
	case size == 0:
		size = firstBuffer
	case len(p.buf) == size && size < keptBuffer:
		size *= 2 // a pipeline filled it, so larger reads will pay
	case len(pending) == size:
		size = p.grownSize()
	case size > keptBuffer && len(pending) <= keptBuffer/2:
		size = keptBuffer
	}
	if size != cap(p.buf) {
		p.buf = append(make([]byte, 0, size), pending...)
	} else if p.start > 0 {
		p.buf = p.buf[:copy(p.buf, pending)]
	}
	p.pos -= p.start
	p.start = 0
	return p.buf[len(p.buf):cap(p.buf)]
}

// grownSize doubles a full buffer, but stops at the end of the command if that is known.
func (p *Parser) grownSize() int {
	size := 2 * cap(p.buf)
	if p.missing == 1 && p.bulk != noBulk {
		return min(size, p.pos-p.start+p.bulk+len(crlf)+firstBuffer)
	}
	return size
}

// Received records that n bytes were read into Space.
func (p *Parser) Received(n int) { p.buf = p.buf[:len(p.buf)+n] }

// Parse replaces the contents of b by at most limit complete commands. After
// an error, b holds the commands that came before it.
func (p *Parser) Parse(b *Batch, limit int) error {
	b.Reset()
	for b.Len() < limit && p.pos < len(p.buf) {
		var done bool
		var err error
		before := len(b.args)
		if p.buf[p.start] == '*' {
			done = p.pos == p.start && p.plainMultibulk(b)
			if !done {
				done, err = p.multibulk(b)
			}
		} else {
			done, err = p.inline(b)
		}
		if !done {
			return err
		}
		p.start = p.pos
		if len(b.args) > before { // Redis skips an empty command in silence
			b.ends = append(b.ends, len(b.args))
		}
	}
	return nil
}

func (p *Parser) multibulk(b *Batch) (done bool, err error) {
	if p.missing == 0 {
		n, ok, err := p.length("invalid multibulk length")
		if !ok {
			return false, err
		}
		if n > p.Limits.Args {
			return false, p.tooLarge("invalid multibulk length: a command", p.Limits.Args, "arguments")
		}
		p.missing, p.size = max(n, 0), 0
	}
	for ; p.missing > 0; p.missing-- {
		if p.bulk == noBulk {
			if ok, err := p.bulkHeader(); !ok {
				return false, err
			}
		}
		end := p.pos + p.bulk
		if end+len(crlf) > len(p.buf) {
			return false, nil
		}
		if p.buf[end] != '\r' || p.buf[end+1] != '\n' {
			return false, ProtocolError("expected CRLF after an argument; its declared length is wrong")
		}
		p.spans = append(p.spans, span{int32(p.pos - p.start), int32(end - p.start)})
		p.pos, p.bulk = end+len(crlf), noBulk
	}
	command := p.buf[p.start:]
	for _, s := range p.spans {
		b.args = append(b.args, command[s.from:s.to:s.to])
	}
	p.spans = p.spans[:0]
	if cap(p.spans) > keptArgs {
		p.spans = nil
	}
	return true, nil
}

func (p *Parser) bulkHeader() (ok bool, err error) {
	if p.pos == len(p.buf) {
		return false, nil
	}
	if c := p.buf[p.pos]; c != '$' {
		return false, ProtocolError(fmt.Sprintf("expected '$', got '%c'", c))
	}
	n, ok, err := p.length("invalid bulk length")
	switch {
	case !ok:
		return false, err
	case n < 0:
		return false, ProtocolError("invalid bulk length")
	case n > p.Limits.ArgBytes:
		return false, p.tooLarge("invalid bulk length: an argument", p.Limits.ArgBytes, "bytes")
	case p.size+n > p.Limits.CommandBytes:
		return false, p.tooLarge("too big request: a command", p.Limits.CommandBytes, "bytes")
	}
	p.bulk = n
	p.size += n
	return true, nil
}

// length consumes a line such as "$12\r\n", if all of it is there.
func (p *Parser) length(invalid ProtocolError) (n int, ok bool, err error) {
	line, sign := p.buf[p.pos+1:], 1
	if len(line) > 0 && line[0] == '-' {
		line, sign = line[1:], -1
	}
	for i, c := range line {
		switch {
		case c-'0' <= 9 && i < maxDigits && (i == 0 || n > 0): // no leading zeros
			n = n*10 + int(c-'0')
		case c != '\r' || i == 0:
			return 0, false, invalid
		case i+1 == len(line):
			return 0, false, nil
		case line[i+1] != '\n':
			return 0, false, invalid
		default:
			p.pos = len(p.buf) - len(line) + i + len(crlf)
			return sign * n, true, nil
		}
	}
	return 0, false, nil
}

func (p *Parser) tooLarge(what string, limit int, unit string) error {
	return ProtocolError(fmt.Sprintf("%s may have at most %d %s%s", what, limit, unit, p.Limits.Scope))
}
