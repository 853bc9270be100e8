package resp

import (
	"bytes"
	"encoding/hex"
)

const (
	errQuotes    = ProtocolError("unbalanced quotes in request")
	tlsHandshake = "\x16\x03"
)

// inline parses one line of words, as typed into telnet.
func (p *Parser) inline(b *Batch) (done bool, err error) {
	if bytes.HasPrefix(p.buf[p.start:], []byte(tlsHandshake)) {
		return false, ProtocolError("this port does not use TLS")
	}
	end := len(p.buf)
	newline := bytes.IndexByte(p.buf[p.pos:], '\n')
	if newline >= 0 {
		end = p.pos + newline
	}
	line := bytes.TrimSuffix(p.buf[p.start:end], []byte("\r"))
	if len(line) > p.Limits.InlineBytes {
		return false, p.tooLarge("too big inline request: a line", p.Limits.InlineBytes, "bytes")
	}
	if newline < 0 {
		p.pos = end
		return false, nil
	}
	p.pos = end + 1

	first := len(b.args)
	for line = skipSpace(line); len(line) > 0; line = skipSpace(line) {
		var word []byte
		word, line, err = cutWord(line)
		if err != nil {
			return false, err
		}
		b.args = append(b.args, word[:len(word):len(word)])
	}
	if isHTTP(b.args[first:]) {
		return false, ErrHTTP
	}
	return true, nil
}

func isSpace(c byte) bool { return c == ' ' || ('\t' <= c && c <= '\r') }

func skipSpace(line []byte) []byte {
	for len(line) > 0 && isSpace(line[0]) {
		line = line[1:]
	}
	return line
}

// cutWord takes one word off line by Redis's quoting rules. It decodes in
// place, which works because no escape is shorter than what it stands for.
func cutWord(line []byte) (word, rest []byte, err error) {
	for i, c := range line {
		if isSpace(c) {
			return line[:i], line[i:], nil
		}
		if c == '"' || c == '\'' {
			return cutQuoted(line[:i], line[i+1:], c)
		}
	}
	return line, nil, nil
}

func cutQuoted(prefix, line []byte, quote byte) (word, rest []byte, err error) {
	word = prefix
	for len(line) > 0 {
		c, width := line[0], 1
		if c == quote {
			if len(line) > 1 && !isSpace(line[1]) {
				break
			}
			return word, line[1:], nil
		}
		if c == '\\' && len(line) > 1 {
			c, width = unescape(line, quote)
		}
		word, line = append(word, c), line[width:]
	}
	return nil, nil, errQuotes
}

// unescape decodes the backslash sequence that s starts with.
func unescape(s []byte, quote byte) (c byte, width int) {
	if quote == '\'' {
		if s[1] == quote {
			return quote, 2
		}
		return '\\', 1
	}
	if s[1] == 'x' && len(s) >= 4 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], s[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := bytes.IndexByte([]byte("nrtba"), s[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return s[1], 2
}

func isHTTP(words [][]byte) bool {
	if len(words) == 0 {
		return false
	}
	if bytes.EqualFold(words[0], []byte("POST")) || bytes.EqualFold(words[0], []byte("Host:")) {
		return true
	}
	switch string(words[0]) {
	case "GET", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "PRI":
		return len(words) == 3 && bytes.HasPrefix(words[2], []byte("HTTP/"))
	}
	return false
}
