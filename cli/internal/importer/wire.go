package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// bufferBytes is how much is read from a connection, or sent to it, at a time.
	bufferBytes = 256 << 10
	// The most that one command to Sluice can carry. A word counts as wordCost bytes beyond its text.
	maxWords, maxCommand, wordCost = 1_000_000, 255 << 20, 32
)

// takeOver has a client connect and log in, and returns its connection, for talk that the library has
// no calls for. The client is not used again, except to close the connection.
func takeOver(ctx context.Context, client *redis.Client) (net.Conn, error) {
	var hook keepConn
	client.AddHook(&hook)
	if err := client.Ping(ctx).Err(); err != nil {
		return nil, err
	}
	return hook.conn, hook.conn.SetDeadline(time.Time{})
}

// keepConn is the hook that sees what a client dials.
type keepConn struct{ conn net.Conn }

func (k *keepConn) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (conn net.Conn, err error) {
		k.conn, err = next(ctx, network, addr)
		return k.conn, err
	}
}

func (*keepConn) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }
func (*keepConn) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// command is a name and its arguments.
type command [][]byte

func commandOf(words ...string) (c command) {
	for _, word := range words {
		c = append(c, []byte(word))
	}
	return c
}

func (c command) is(i int, words ...string) bool {
	return i < len(c) && slices.ContainsFunc(words, func(word string) bool { return bytes.EqualFold(c[i], []byte(word)) })
}

// key returns the word that is the key of most commands.
func (c command) key() []byte {
	if len(c) < 2 {
		return nil
	}
	return c[1]
}

func (c command) encode() []byte {
	dst := appendHeader(nil, '*', len(c))
	for _, word := range c {
		dst = appendWord(dst, word)
	}
	return dst
}

func appendHeader(dst []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), "\r\n"...)
}

func appendWord[T string | []byte](dst []byte, word T) []byte {
	return append(append(appendHeader(dst, '$', len(word)), word...), "\r\n"...)
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

// RedisError marks it as the library's own errors are marked.
func (refusal) RedisError() {}

var (
	errProtocol    = errors.New("what it sends is not the Redis protocol")
	errLongCommand = errors.New("a write is longer than one command to Sluice can be")
)

// respReader reads the Redis protocol, and counts its bytes.
type respReader struct {
	*bufio.Reader
	count int64
	texts []byte // of the last command
	ends  []int  // of each of its words in texts
	words command
}

// line returns one without its end. It lasts until the next read.
func (r *respReader) line() ([]byte, error) {
	line, err := r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		err = errProtocol
	}
	r.count += int64(len(line))
	return bytes.TrimRight(line, "\r\n"), err
}

// header reads a line that gives a length.
func (r *respReader) header(kind byte) (int, error) {
	line, err := r.line()
	if err != nil {
		return 0, err
	}
	digits, ok := bytes.CutPrefix(line, []byte{kind})
	n, err := strconv.ParseUint(string(digits), 10, 40)
	if !ok || err != nil {
		return 0, errProtocol
	}
	return int(n), nil
}

func (r *respReader) skip(n int) error {
	n, err := r.Discard(n)
	r.count += int64(n)
	return err
}

// take adds n bytes to texts, which grows only as they come.
func (r *respReader) take(n int) error {
	for n > 0 {
		b, err := r.Peek(min(n, r.Size()))
		if err != nil {
			return err
		}
		r.texts, n = append(r.texts, b...), n-len(b)
		_ = r.skip(len(b)) // those bytes are buffered
	}
	return nil
}

// command returns one, which lasts until the next call. Of one that is too long it returns the
// first words, with errLongCommand, and the next can still be read.
func (r *respReader) command() (command, error) {
	n, err := r.header('*')
	if err == nil && n == 0 {
		err = errProtocol
	}
	r.texts, r.ends, r.words = r.texts[:0], r.ends[:0], r.words[:0]
	long := false
	for i := 0; i < n && err == nil; i++ {
		var size int
		size, err = r.header('$')
		long = long || i == maxWords || len(r.texts)+size+i*wordCost > maxCommand
		if err == nil && long {
			err = r.skip(size)
		} else if err == nil {
			err = r.take(size)
			r.ends = append(r.ends, len(r.texts))
		}
		if err == nil {
			err = r.skip(len("\r\n"))
		}
	}
	if err != nil {
		return nil, err
	}
	start := 0
	for _, end := range r.ends {
		r.words, start = append(r.words, r.texts[start:end:end]), end
	}
	if long {
		return r.words, errLongCommand
	}
	return r.words, nil
}

// skipReply passes over one. It returns a refusal if that is an error or holds one, as the reply to EXEC can.
func (r *respReader) skipReply() error {
	for left := 1; left > 0; left-- {
		line, err := r.line()
		if err != nil || len(line) == 0 {
			return cmp.Or(err, errProtocol)
		}
		switch line[0] {
		case '+', ':':
		case '-':
			return refusal(line[1:])
		case '$', '*':
			n, err := strconv.ParseInt(string(line[1:]), 10, 32)
			switch {
			case err != nil:
				return errProtocol
			case n < 0: // a null
			case line[0] == '*':
				left += int(n)
			default:
				if err := r.skip(int(n) + len("\r\n")); err != nil {
					return err
				}
			}
		default:
			return errProtocol
		}
	}
	return nil
}
