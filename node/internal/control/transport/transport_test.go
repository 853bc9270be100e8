package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echoHost admits the kind "echo" only.
type echoHost struct {
	name       string
	mismatches chan *MismatchError
}

func (h *echoHost) Identity() Identity { return Identity{Instance: h.name} }
func (h *echoHost) Serve(conn *Conn)   { _, _ = io.Copy(conn, conn) }

func (h *echoHost) Admit(_ context.Context, hello Hello) *Refusal {
	if hello.Kind != "echo" {
		return &Refusal{Message: "no such kind"}
	}
	return nil
}

func (h *echoHost) Mismatch(_ string, err *MismatchError) {
	select {
	case h.mismatches <- err:
	default:
	}
}

type endpoint struct {
	*Transport
	*echoHost
	addr string
}

func secrets(words string) [][]byte { return bytes.Fields([]byte(words)) }

func listen(t *testing.T, name, words string) endpoint {
	t.Helper()
	host := &echoHost{name: name, mismatches: make(chan *MismatchError, 1)}
	transport, err := Listen("127.0.0.1:0", secrets(words), host)
	must(t, err)
	transport.Start()
	t.Cleanup(transport.Close)
	return endpoint{transport, host, fmt.Sprintf("127.0.0.1:%d", transport.Port())}
}

func (e endpoint) wantMismatch(t *testing.T, text string) {
	t.Helper()
	select {
	case err := <-e.mismatches:
		if !strings.Contains(err.What, text) {
			t.Errorf("%s reports %q, want %q", e.name, err.What, text)
		}
	case <-time.After(30 * time.Second):
		t.Errorf("%s reports no mismatch", e.name)
	}
}

func dialRaw(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func echo(conn net.Conn) error {
	if _, err := conn.Write([]byte{1}); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSecrets(t *testing.T) {
	for name, tc := range map[string]struct{ dialer, listener, dialerSays, listenerSays string }{
		"none":               {},
		"the same":           {dialer: "old", listener: "old"},
		"mid-rotation":       {dialer: "new old", listener: "old new"},
		"different":          {"old", "new", "different", "different"},
		"dialer's unknown":   {"new old", "old", "different", "different"},
		"listener's unknown": {"old", "new old", "different", "different"},
		"only the dialer":    {"old", "", "has no cluster secret", "this node has none"},
		"only the listener":  {"", "old", "this node has none", "has no cluster secret"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := listen(t, "a", tc.dialer), listen(t, "b", tc.listener)
			conn, err := a.Dial(t.Context(), b.addr, Hello{Kind: "echo"})
			if tc.dialerSays == "" {
				must(t, err)
				must(t, echo(conn))
				return
			}
			if err == nil {
				t.Fatal("the handshake succeeded")
			}
			a.wantMismatch(t, tc.dialerSays)
			b.wantMismatch(t, tc.listenerSays)
		})
	}
}

func TestReloadClosesOnlyWhatRestsOnAWithdrawnSecret(t *testing.T) {
	a, b := listen(t, "a", "old new"), listen(t, "b", "old new")
	before, err := a.Dial(t.Context(), b.addr, Hello{Kind: "echo"})
	must(t, err)
	must(t, a.SetSecrets(secrets("new old")))
	must(t, b.SetSecrets(secrets("new old")))
	must(t, echo(before))
	after, err := a.Dial(t.Context(), b.addr, Hello{Kind: "echo"})
	must(t, err)
	must(t, echo(after))

	must(t, b.SetSecrets(secrets("new")))
	must(t, echo(after))
	if echo(before) == nil {
		t.Error("a connection outlived its secret")
	}
	if b.SetSecrets(nil) == nil {
		t.Error("a reload turned the encryption off")
	}
}

func TestRefusalSaysWhoAnswered(t *testing.T) {
	a, b := listen(t, "a", ""), listen(t, "b", "")
	_, err := a.Dial(t.Context(), b.addr, Hello{Kind: "other"})
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.By.Instance != "b" {
		t.Fatalf("got %v", err)
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	b := listen(t, "b", "")
	conn := dialRaw(t, b.addr)
	_, err := conn.Write(append([]byte(magic), Version+1, 0))
	must(t, err)
	must(t, readPreamble(conn, false))
	b.wantMismatch(t, "newer")
}

func TestIdleSocketsDoNotLockMembersOut(t *testing.T) {
	a, b := listen(t, "a", ""), listen(t, "b", "")
	for range 2 * maxPending {
		dialRaw(t, b.addr)
	}
	conn, err := a.Dial(t.Context(), b.addr, Hello{Kind: "echo"})
	must(t, err)
	must(t, echo(conn))
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pending) > maxPending {
		t.Fatalf("%d handshakes are pending", len(b.pending))
	}
}

func TestBusyPortIsNamed(t *testing.T) {
	a := listen(t, "a", "")
	if _, err := Listen(a.addr, nil, a.echoHost); err == nil || !strings.Contains(err.Error(), a.addr) {
		t.Fatalf("got %v", err)
	}
}

// recording is a connection that plays back its input and drops its output.
type recording struct {
	net.Conn
	input *bytes.Reader
}

func (r recording) Read(p []byte) (int, error)  { return r.input.Read(p) }
func (r recording) Write(p []byte) (int, error) { return len(p), nil }

func FuzzHandshake(f *testing.F) {
	var valid bytes.Buffer
	secure, err := newKeyring(secrets("secret"))
	if err := errors.Join(err, writePreamble(&valid, false), WriteJSON(&valid, Hello{Kind: "echo"})); err != nil {
		f.Fatal(err)
	}
	f.Add(valid.Bytes())
	f.Add([]byte(magic + "\x01\x00\xff\xff\xff\xff"))
	f.Add([]byte(magic + "\x01\x01\x16\x03\x01\x00\x01\x01"))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, keys := range []*keyring{{}, secure} {
			for _, side := range []func(*Conn) error{
				func(c *Conn) error { return c.answer(t.Context(), keys, &echoHost{}) },
				func(c *Conn) error { return c.greet(keys, Hello{}) },
			} {
				raw := recording{input: bytes.NewReader(input)}
				err := side(&Conn{Conn: raw, raw: raw, owner: new(Transport)})
				if keys.secure() && err == nil {
					t.Fatal("a recording passed for a node with the secret")
				}
				if read := len(input) - raw.input.Len(); !keys.secure() && read > maxHelloSize+16 {
					t.Fatalf("the handshake read %d bytes", read)
				}
			}
		}
	})
}
