package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"
)

const siteRoundTrip = 150 * time.Millisecond

// delay passes one direction of a connection on, half a round trip late.
func delay(from, to net.Conn) {
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	chunks := make(chan chunk, 4096)
	go func() {
		defer func() { _, _ = from.Close(), to.Close() }()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.bytes) // the other direction ends the connection
		}
	}()
	defer close(chunks)
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(siteRoundTrip / 2)}
	}
}

// farAway stands at a node's cluster address until ctx ends. The node itself listens on 127.0.0.2.
func farAway(ctx context.Context, port string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for dialer, err := listener.Accept(); err == nil; dialer, err = listener.Accept() {
			node, err := net.Dial("tcp", "127.0.0.2:"+port)
			if err != nil {
				_ = dialer.Close()
				continue
			}
			go delay(dialer, node)
			go delay(node, dialer)
		}
	}()
	return nil
}

func (b *bench) threeSites(ctx context.Context) (all servers, err error) {
	for site := 0; site < 3 && err == nil; site++ {
		err = b.addSluice(ctx, &all, disk("--cluster-bind", "127.0.0.2", "--site", fmt.Sprint("site", site))...)
		if err == nil {
			err = farAway(ctx, all[site].other)
		}
	}
	if err != nil {
		return all, err
	}
	return all, all.settle(ctx)
}

func plainSet(ctx context.Context, s *server) (func() (int, error), error) {
	exchange, err := s.exchanger(ctx)
	return func() (int, error) { return 1, exchange(fmt.Appendf(nil, "SET key:%x v\r\n", rand.Uint64()), "+OK") }, err
}

// trickle writes about a thousand keys a second, until ctx ends.
func trickle(ctx context.Context, s *server) {
	for call, err := plainSet(ctx, s); err == nil; _, err = call() {
		time.Sleep(time.Millisecond)
	}
}

func (b *bench) sites(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	plain := func(s servers, note note) error {
		took, err := timeCalls(ctx, s[len(s)-1], plainSet, 2000)
		note("SET, ms", took)
		return err
	}
	run := func(s servers, note note) error {
		err := errors.Join(plain(s, note), roundTrips(ctx, s[0], note, "SET NX at the decider"), roundTrips(ctx, s[1], note, "SET NX at another site"))
		writing, stop := context.WithCancel(ctx)
		defer stop()
		for _, node := range s {
			go trickle(writing, node)
		}
		return errors.Join(err, roundTrips(ctx, s[0], note, "at the decider, as all sites write"), roundTrips(ctx, s[1], note, "at another site, as all sites write"))
	}
	return b.contest(ctx, fmt.Sprintf("Three sites, with a round trip of %v", siteRoundTrip),
		contestant{"three sites", deciderFirst(b.threeSites), run}, contestant{"a lone node", b.sluiceOf(1, onDisk...), plain})
}

// roundTrips notes the median of some decisions, which come at random times.
func roundTrips(ctx context.Context, s *server, note note, figure string) error {
	var trips samples
	call, err := setNX(ctx, s)
	for len(trips) < 15 && err == nil {
		time.Sleep(rand.N(siteRoundTrip))
		began := time.Now()
		_, err = call()
		trips = append(trips, float64(time.Since(began))/float64(siteRoundTrip))
	}
	if err == nil {
		note(figure+", round trips", trips.median())
	}
	return err
}
