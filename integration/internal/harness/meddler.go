package harness

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"strconv"
	"sync"
)

// The node behind a Meddler listens here, on the port that the Meddler has at 127.0.0.1.
const hiddenHost = "127.0.0.2"

// Meddler stands in front of the cluster port of a node that has no cluster secret.
// It passes connections on, except those of a kind that a test has taken over.
type Meddler struct {
	mu       sync.Mutex
	handlers map[string]func(dialer, node net.Conn)
	barred   func(dialer string) bool
	open     map[net.Conn]hello // by the dialer's connection
}

// hello is what a dialer says first.
type hello struct {
	Kind string
	From struct{ Member struct{ Name string } }
}

// Meddle puts a Meddler in front of a node that has yet to start.
func Meddle(n *Node) *Meddler {
	n.t.Helper()
	port := strconv.Itoa(n.ClusterPort)
	trial, err := net.Listen("tcp", net.JoinHostPort(hiddenHost, "0"))
	if err != nil {
		Missing(n.t, "the loopback address "+hiddenHost)
	}
	_ = trial.Close()
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = listener.Close() })
	n.Env = append(n.Env, "SLUICE_CLUSTER_BIND="+hiddenHost)
	m := &Meddler{handlers: map[string]func(dialer, node net.Conn){}, open: map[net.Conn]hello{}}
	go func() {
		for dialer, err := listener.Accept(); err == nil; dialer, err = listener.Accept() {
			go m.serve(dialer, net.JoinHostPort(hiddenHost, port))
		}
	}()
	return m
}

// TakeOver closes the connections of a kind, and gives each new one to handle once the node
// has been sent its hello. A nil handler gives the kind back.
func (m *Meddler) TakeOver(kind string, handle func(dialer, node net.Conn)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.handlers[kind] = handle
	m.hangUp(func(h hello) bool { return h.Kind == kind })
}

// Bar keeps the node from being dialled by the nodes whose names it matches. Nil bars nobody.
func (m *Meddler) Bar(barred func(dialer string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.barred = barred
	m.hangUp(m.bars)
}

func (m *Meddler) bars(h hello) bool { return m.barred != nil && m.barred(h.From.Member.Name) }

func (m *Meddler) hangUp(unwanted func(hello) bool) {
	for conn, h := range m.open {
		if unwanted(h) {
			_ = conn.Close()
		}
	}
}

func (m *Meddler) serve(dialer net.Conn, addr string) {
	const preambleSize = 8
	defer func() { _ = dialer.Close() }()
	node, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer func() { _ = node.Close() }()
	// A failure of any of these shows as a hello that cannot be read.
	_, _ = io.CopyN(node, dialer, preambleSize)
	_, _ = io.CopyN(dialer, node, preambleSize)
	var said hello
	if json.Unmarshal(ReadClusterFrame(io.TeeReader(dialer, node)), &said) != nil {
		return
	}

	m.mu.Lock()
	handle := m.handlers[said.Kind]
	m.open[dialer] = said
	m.hangUp(m.bars)
	m.mu.Unlock()
	if handle == nil {
		handle = relay
	}
	handle(dialer, node)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.open, dialer)
}

func relay(dialer, node net.Conn) {
	go func() {
		_, _ = io.Copy(dialer, node)
		_ = dialer.Close()
	}()
	_, _ = io.Copy(node, dialer)
}

// ReadClusterFrame reads one message of the cluster port's handshake. It returns nil if there is none.
func ReadClusterFrame(r io.Reader) []byte {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(r, int64(size)))
	return body
}

// WriteClusterFrame writes what ReadClusterFrame reads.
func WriteClusterFrame(w io.Writer, body []byte) {
	_, _ = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)) // the other end may have gone
}
