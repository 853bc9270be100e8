package harness

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Conn is a bare connection to a client port, for tests of the bytes themselves.
type Conn struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

// Dial connects, with TLS if the node has it, and sends nothing.
func (n *Node) Dial() *Conn {
	n.t.Helper()
	return Dial(n.t, n.ClientAddr(), n.TLS)
}

// Dial connects to a client port. A nil config means no TLS.
func Dial(t testing.TB, addr string, config *tls.Config) *Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
		err = conn.SetDeadline(time.Now().Add(Patience))
	}
	if err != nil {
		t.Fatal(err)
	}
	stream := conn
	if config != nil {
		stream = tls.Client(conn, config)
	}
	return &Conn{Conn: stream, t: t, reader: bufio.NewReader(stream)}
}

// Encode returns a command in multibulk form.
func Encode(words ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(words))
	for _, word := range words {
		fmt.Fprintf(&b, "$%d\r\n%s\r\n", len(word), word)
	}
	return b.String()
}

// Send writes bytes as they are.
func (c *Conn) Send(raw string) {
	c.t.Helper()
	c.renew()
	if _, err := io.WriteString(c.Conn, raw); err != nil {
		c.t.Fatal(err)
	}
}

// Do sends a command and returns its reply.
func (c *Conn) Do(words ...string) string {
	c.t.Helper()
	c.Send(Encode(words...))
	return c.Reply()
}

// Reply returns the bytes of the next whole reply.
func (c *Conn) Reply() string {
	c.t.Helper()
	c.renew()
	var reply strings.Builder
	for missing := 1; missing > 0; missing-- {
		line, err := c.reader.ReadString('\n')
		reply.WriteString(line)
		if err == nil {
			n, _ := strconv.Atoi(strings.TrimSpace(line[1:]))
			switch {
			case n < 0:
			case line[0] == '*' || line[0] == '~':
				missing += n
			case line[0] == '%':
				missing += 2 * n
			case line[0] == '$' || line[0] == '=':
				_, err = io.CopyN(&reply, c.reader, int64(n)+2)
			}
		}
		if err != nil {
			c.t.Fatalf("after %.200q: %v", reply.String(), err)
		}
	}
	return reply.String()
}

// Rest waits for the node to close the connection, and returns what came before that.
func (c *Conn) Rest() string {
	c.t.Helper()
	c.renew()
	rest, err := io.ReadAll(c.reader)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the connection is still open after %.200q", rest)
	}
	return string(rest)
}

// renew gives the next wait all of Patience. It fails only on a closed connection, as the wait then does.
func (c *Conn) renew() { _ = c.SetDeadline(time.Now().Add(Patience)) }
