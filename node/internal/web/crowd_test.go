package web

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestAConnectionPastTheBoundIsToldSo(t *testing.T) {
	c := &crowd{most: 1, idleFrom: map[net.Conn]time.Time{}}
	busy, _ := net.Pipe()
	c.track(busy, http.StateNew)
	c.track(busy, http.StateActive)

	near, far := net.Pipe()
	go c.track(near, http.StateNew)
	response, err := http.ReadResponse(bufio.NewReader(far), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusServiceUnavailable || !strings.HasSuffix(string(body), "too many connections\n") {
		t.Errorf("got %s, %q, %v", response.Status, body, err)
	}
}
