package network

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

const (
	retransmission = 200 * time.Millisecond // what a lost packet costs TCP
	recheck        = 20 * time.Millisecond
)

// proxies stands in for namespaces. A node advertises a proxy on 127.0.0.1 and
// listens on the same port of another loopback address. A broken link holds its
// bytes back, as TCP would. The traffic is encrypted, so the proxy asks the
// system which process a connection is from.
type proxies struct {
	census
	ctx       context.Context
	cancel    context.CancelFunc
	host      string
	listeners []*net.TCPListener
	cluster   [history.Places]*net.TCPListener
	client    [history.Places]*net.TCPListener // only reserve their port numbers
	workers   sync.WaitGroup

	mu     sync.Mutex
	faults Faults
}

func openProxies() (Network, error) {
	p := &proxies{host: "::1"} // macOS has no other, and containers often lack this one
	if trial, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}); err == nil && trial.Close() == nil {
		p.host = "127.0.0.2"
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	for _, n := range history.Everywhere() {
		for _, slot := range []**net.TCPListener{&p.cluster[n], &p.client[n]} {
			listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if err != nil {
				return nil, errors.Join(err, p.Close())
			}
			*slot, p.listeners = listener, append(p.listeners, listener)
		}
	}
	for _, n := range history.All() {
		p.workers.Go(func() { p.accept(n) })
	}
	return p, nil
}

func portOf(addr net.Addr) int { return addr.(*net.TCPAddr).Port }

func (p *proxies) Place(n history.Node) Place {
	return Place{Host: p.host, ClientPort: portOf(p.client[n].Addr()), Advertised: p.cluster[n].Addr().String()}
}

func (p *proxies) Dial(ctx context.Context, n history.Node) (net.Conn, error) {
	return p.dialBehind(ctx, p.client[n])
}

func (p *proxies) dialBehind(ctx context.Context, front net.Listener) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(p.host, strconv.Itoa(portOf(front.Addr()))))
}

func (p *proxies) Set(f Faults) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = f
	return nil
}

func (p *proxies) Close() (err error) {
	p.cancel()
	for _, listener := range p.listeners {
		err = errors.Join(err, listener.Close())
	}
	p.workers.Wait()
	return err
}

func (p *proxies) accept(to history.Node) {
	for {
		conn, err := p.cluster[to].Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.relay(conn, to) })
	}
}

func (p *proxies) relay(near net.Conn, to history.Node) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = near.Close() })
	far, err := p.dialBehind(ctx, p.cluster[to])
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = far.Close() })
	from, known := p.dialer(near)
	if !known {
		return
	}
	p.workers.Go(func() {
		defer cancel()
		p.pump(ctx, near, far, func(f Faults) bool { return f.Mute[to][from] || f.NoDial[from][to] })
	})
	p.pump(ctx, far, near, func(f Faults) bool { return f.Mute[from][to] || f.NoDial[from][to] })
}

// pump copies one way. A hang-up waits for the link like any byte.
func (p *proxies) pump(ctx context.Context, dst, src net.Conn, broken func(Faults) bool) {
	for buffer := make([]byte, 16<<10); ; {
		size, readErr := src.Read(buffer)
		for delay := p.delay(broken); delay > 0; delay = p.delay(broken) {
			select {
			case <-time.After(delay):
			case <-ctx.Done():
				return
			}
		}
		if _, err := dst.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}

func (p *proxies) delay(broken func(Faults) bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case broken(p.faults):
		return recheck
	case rand.N(100) < p.faults.Loss:
		return retransmission
	}
	return 0
}
