// The race detector makes code allocate that otherwise does not.
//go:build !race

package server

import (
	"bytes"
	"io"
	"testing"
)

func TestBatchDoesNotAllocate(t *testing.T) {
	s, _ := serve(t)
	conn := send(t, s, "")
	pipeline := bytes.Repeat([]byte("*4\r\n$6\r\nGCOUNT\r\n$3\r\nINC\r\n$1\r\nk\r\n$1\r\n1\r\n"), 16)
	want := bytes.Repeat([]byte("+OK\r\n"), 16)
	got := make([]byte, len(want))
	allocs := testing.AllocsPerRun(1000, func() {
		_, writeErr := conn.Write(pipeline)
		if _, err := io.ReadFull(conn, got); writeErr != nil || err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v, %v", got, writeErr, err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations a batch", allocs)
	}
}
