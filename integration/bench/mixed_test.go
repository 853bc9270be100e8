package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
)

func TestTheMixedLoadIsSkewedMostlyReadsAndTheSameEachTime(t *testing.T) {
	const keys, draws = 1000, 50_000
	w, twin := newWorkload(keys), newWorkload(keys)
	names, hits, sizes := map[string]int{}, map[string]int{}, map[int]bool{}
	for range draws {
		command := w.next()
		if again := twin.next(); again != command {
			t.Fatalf("one workload drew %.40q and its twin %.40q", command, again)
		}
		words := strings.Fields(command)
		names[words[0]]++
		hits[words[1]]++
		if words[0] == "SET" {
			sizes[len(words[2])] = true
		}
	}
	writes := 0
	for _, k := range kinds {
		name, _, _ := strings.Cut(k.write, " ")
		writes += names[name]
		if names[name] == 0 {
			t.Errorf("there was no %s", name)
		}
	}
	if share := float64(writes) / draws; share < 0.095 || share > 0.105 {
		t.Errorf("%v of the commands were writes", share)
	}
	if skew := float64(hits[zipfKey(0)]) / float64(hits[zipfKey(9)]); skew < 8.5 || skew > 11 {
		t.Errorf("the first key was %v times as popular as the tenth", skew)
	}
	if len(sizes) != 4 {
		t.Errorf("strings had the sizes %v", sizes)
	}
}

func TestRepliesAreChecked(t *testing.T) {
	for reply, sound := range map[string]bool{
		"+OK\r\n": true, ":0\r\n": true, "$3\r\n-\r\n\r\n": true, "*2\r\n$0\r\n\r\n*1\r\n:1\r\n": true,
		"-ERR no\r\n": false, "-1\r\n": false, "$-1\r\n": false, "*0\r\n": false, "*2\r\n:1\r\n-OOM\r\n": false, "$5\r\nab": false, "\n": false,
	} {
		r := bufio.NewReader(strings.NewReader(reply))
		if err := skipReply(r); (err == nil) != sound || sound && r.Buffered() > 0 {
			t.Errorf("%q gave %v, and left %d bytes", reply, err, r.Buffered())
		}
	}
}

// withholding is a server that answers no PING until released is closed.
func withholding(t *testing.T, released <-chan struct{}, reply string) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer func() { _ = conn.Close() }()
				<-released
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					if lines.Text() == "PING" {
						_, _ = io.WriteString(conn, reply)
					}
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestAnOpenLoopSendsWithoutWaitingForReplies(t *testing.T) {
	for reply, sound := range map[string]bool{"+PONG\r\n": true, "-ERR no\r\n": false} {
		released, drawn := make(chan struct{}), 0
		load := openLoop{rate: 5000, next: func() string { drawn++; return "PING" }, over: func(_ context.Context, sent progress) (bool, error) {
			over := sent.requests > 3*clients
			if over {
				close(released)
			}
			return over, nil
		}}
		timing, err := load.run(t.Context(), withholding(t, released, reply))
		if sound && (err != nil || len(timing.latencies) != drawn) || !sound && !strings.Contains(fmt.Sprint(err), "ERR no") {
			t.Errorf("with the reply %q, %d commands had %d latencies and the error %v", reply, drawn, len(timing.latencies), err)
		}
	}
}
