package credentials

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
)

const (
	laneHold     = 20 * time.Millisecond  // a failure keeps its source's lane this long
	failureDelay = 250 * time.Millisecond // and its own connection this much longer
	maxLaneWait  = 5 * time.Second
)

// ErrTooManyAttempts reports that a password was not looked at, because the
// queue of attempts from its address was too long.
var ErrTooManyAttempts = errors.New("too many failed logins from this address; try again shortly")

// throttle makes the attempts of one source take turns, in order of arrival.
//
// Delaying only the failures would not do: a guesser would open many
// connections and take a moment's silence for a no. So right passwords queue
// too, but only behind failures from their own source, and nobody is banned.
type throttle struct {
	mu    sync.Mutex
	lanes map[netip.Prefix]*lane // only those in use, so no more than there are connections
}

type lane struct {
	turn  chan struct{}
	users int
}

func (t *throttle) attempt(ctx context.Context, from netip.Addr, correct func() bool) error {
	err := t.takeTurn(ctx, sourceOf(from), correct)
	if errors.Is(err, ErrWrongPassword) {
		concurrent.Sleep(ctx, failureDelay)
	}
	return err
}

func (t *throttle) takeTurn(ctx context.Context, source netip.Prefix, correct func() bool) error {
	l := t.enter(source)
	defer t.leave(source, l)
	waiting, cancel := context.WithTimeout(ctx, maxLaneWait)
	defer cancel()
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-waiting.Done():
		return ErrTooManyAttempts
	}
	if correct() {
		return nil
	}
	concurrent.Sleep(ctx, laneHold)
	return ErrWrongPassword
}

// sourceOf counts an IPv6 /64 as one source, since one host may own all of it.
func sourceOf(addr netip.Addr) netip.Prefix {
	addr = addr.Unmap()
	return netip.PrefixFrom(addr, min(addr.BitLen(), 64)).Masked()
}

func (t *throttle) enter(source netip.Prefix) *lane {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lanes == nil {
		t.lanes = map[netip.Prefix]*lane{}
	}
	l := t.lanes[source]
	if l == nil {
		l = &lane{turn: make(chan struct{}, 1)}
		t.lanes[source] = l
	}
	l.users++
	return l
}

func (t *throttle) leave(source netip.Prefix, l *lane) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l.users--
	if l.users == 0 {
		delete(t.lanes, source)
	}
}
