package dial

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAnExchangeLetsASlowRequestProlongTheWaitForItsReply(t *testing.T) {
	const silence, piece = 10 * time.Second, 128 << 10
	for name, test := range map[string]struct {
		watch func(net.Conn, time.Duration) net.Conn
		want  error
	}{"Watchful": {Watchful, os.ErrDeadlineExceeded}, "WatchfulExchange": {WatchfulExchange, nil}} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			conn, reply := test.watch(near, silence), make(chan error)
			go func() {
				_, err := conn.Read(make([]byte, 1))
				reply <- err
			}()
			go func() {
				for range 4 {
					<-time.After(silence / 2) // on synctest's clock
					_, _ = io.ReadFull(far, make([]byte, piece))
				}
				_, _ = far.Write([]byte{1})
			}()
			_, err := conn.Write(make([]byte, 4*piece))
			if got := <-reply; err != nil || !errors.Is(got, test.want) {
				t.Errorf("%s: the write gave %v, and the read %v", name, err, got)
			}
			_ = near.Close()
		})
	}
}
