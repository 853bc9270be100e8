package differential

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// command is the words of one request.
type command []string

func (c command) name() string { return strings.ToUpper(c[0]) }

func (c command) is(names ...string) bool { return slices.Contains(names, c.name()) }

func (c command) has(option string) bool {
	return slices.ContainsFunc(c[1:], func(word string) bool { return strings.EqualFold(word, option) })
}

func (c command) String() string { return fmt.Sprintf("%.400s", fmt.Sprintf("%.50q", []string(c))) }

// reply is a parsed reply that keeps all that its bytes said.
type reply struct {
	head  string // the first line, with the type's byte
	text  string // of a bulk string
	items []reply
}

// parse takes one whole reply off raw.
func parse(raw string) (r reply, rest string) {
	r.head, rest, _ = strings.Cut(raw, "\r\n")
	n, _ := strconv.Atoi(r.head[1:])
	switch {
	case n < 0:
	case r.head[0] == '$' || r.head[0] == '=':
		r.text, rest = rest[:n], rest[n+2:]
	case r.head[0] == '%':
		n *= 2
		fallthrough
	case r.head[0] == '*' || r.head[0] == '>' || r.head[0] == '~':
		r.items = make([]reply, n)
		for i := range r.items {
			r.items[i], rest = parse(rest)
		}
	}
	return r, rest
}

func (r reply) failed() bool { return r.head[0] == '-' }

func (r reply) null() bool { return r.head == "_" || r.head == "$-1" || r.head == "*-1" }

func (r reply) equal(o reply) bool {
	return r.head == o.head && r.text == o.text && slices.EqualFunc(r.items, o.items, reply.equal)
}

func (r reply) String() string {
	switch {
	case r.items != nil:
		return fmt.Sprint(r.head, r.items)
	case r.head[0] == '$' && !r.null():
		return strconv.Quote(r.text)
	}
	return r.head
}

// leaves returns the replies within r that hold no others.
func (r reply) leaves() (all []reply) {
	if r.items == nil {
		return []reply{r}
	}
	for _, item := range r.items {
		all = append(all, item.leaves()...)
	}
	return all
}

// elements returns the leaves, width at a time, in sorted order.
func (r reply) elements(width int) (all []string) {
	for element := range slices.Chunk(r.leaves(), width) {
		var text string
		for _, leaf := range element {
			text += leaf.head + " " + leaf.text + " "
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return all
}

func (r reply) texts() (all []string) {
	for _, leaf := range r.leaves() {
		all = append(all, leaf.text)
	}
	return all
}

// sameShape reports whether two replies have the same types and numbers of items.
func (r reply) sameShape(o reply) bool {
	return r.head[0] == o.head[0] && r.null() == o.null() && slices.EqualFunc(r.items, o.items, reply.sameShape)
}

// send writes a pipeline in the background, so that neither end waits for the other to read.
// A write that fails shows as a reply that is missing.
func send(conn *harness.Conn, pipeline ...command) {
	var raw []byte
	for _, c := range pipeline {
		raw = append(raw, harness.Encode(c...)...)
	}
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	go func() { _, _ = conn.Write(raw) }()
}

func receive(conn *harness.Conn) reply {
	r, _ := parse(conn.Reply())
	return r
}

func ask(conn *harness.Conn, c ...string) reply {
	send(conn, c)
	return receive(conn)
}
