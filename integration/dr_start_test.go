package integration

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// drHoldOpen returns the URL of a proxy to a source, and a channel that is closed
// when it has swallowed the first request to open a stream.
func drHoldOpen(t *testing.T, source *harness.Node) (url string, held <-chan struct{}) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	swallowed := make(chan struct{})
	var once sync.Once
	relay := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		node, err := net.Dial("tcp", source.ClientAddr())
		if err != nil {
			return
		}
		defer func() { _ = node.Close() }()
		go func() { _, _ = io.Copy(client, node) }()
		for buffer := make([]byte, 64<<10); err == nil; {
			var n int
			n, err = client.Read(buffer)
			if bytes.Contains(buffer[:n], []byte("\r\nOPEN\r\n")) {
				once.Do(func() { n = 0; close(swallowed) })
			}
			_, _ = node.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return "redis://" + listener.Addr().String(), swallowed
}

func TestDRStartThatStallsLeavesTheTagToItsNewOwner(t *testing.T) {
	t.Parallel()
	src, dst := harness.Start(t), harness.StartCluster(t, 3, harness.Disk)
	src.Must("GCOUNT", "INC", "k", 1)
	leader := dst.Leader()
	starter := dst[(slices.Index(dst, leader)+1)%len(dst)]
	url, held := drHoldOpen(t, src)
	command := harness.Launch(t, harness.Command("dr", "start", "--source", url, "--url", starter.URL(), "--timeout", "1m"))
	harness.Eventually(t, func() error {
		select {
		case <-held:
			return nil
		default:
			return io.ErrNoProgress
		}
	})
	epoch := leader.Status().Epoch
	starter.Freeze()
	harness.Eventually(t, func() error {
		if !strings.Contains(leader.Stderr(), "took over a tag") {
			return io.ErrNoProgress
		}
		return nil
	})
	starter.Signal(syscall.SIGCONT)
	wantExit(t, command.Wait(), 0)
	drAwait(t, leader, "running", "")
	drFollows(t, src, dst...)
	drExpectReadOnly(t, dst...)
	drStreams(t, src, 1)
	if leader.Status().Epoch != epoch+1 {
		t.Error("the start did not begin exactly one epoch")
	}
}
