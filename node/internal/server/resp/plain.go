package resp

// The fast path of the Parser, for a command that has arrived whole and whose lengths are short and well formed.
// It leaves any other to multibulk, which can resume, and can say what is wrong.

// plainMultibulk adds the arguments of the command at p.start to b, or reports false and changes nothing.
func (p *Parser) plainMultibulk(b *Batch) bool {
	count, rest := plainLength(p.buf[p.start:], '*')
	if count < 0 || count > p.Limits.Args {
		return false
	}
	args, total := b.args, 0
	for ; count > 0; count-- {
		var size int
		size, rest = plainLength(rest, '$')
		total += size
		if size < 0 || size > p.Limits.ArgBytes || total > p.Limits.CommandBytes ||
			len(rest) < size+len(crlf) || rest[size] != '\r' || rest[size+1] != '\n' {
			clear(b.args[len(b.args):min(len(args), cap(b.args))]) // see Batch.Reset
			return false
		}
		args, rest = append(args, rest[:size:size]), rest[size+len(crlf):]
	}
	b.args, p.pos = args, len(p.buf)-len(rest)
	return true
}

// plainLength reads a line such as "$12\r\n" that has at most four digits. For anything else, n is negative.
func plainLength(input []byte, kind byte) (n int, rest []byte) {
	const mostDigits = 4
	if len(input) < 2 || input[0] != kind || input[1]-'0' > 9 {
		return -1, nil
	}
	n, end := int(input[1]-'0'), 2
	for ; n > 0 && end <= mostDigits && end < len(input) && input[end]-'0' <= 9; end++ { // no leading zeros
		n = n*10 + int(input[end]-'0')
	}
	if end+1 >= len(input) || input[end] != '\r' || input[end+1] != '\n' {
		return -1, nil
	}
	return n, input[end+len(crlf):]
}
