package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

const userPassword, adminPassword = "hunter2 of default", "hunter2-of/admin"

// startGuarded starts a node with both passwords, and has the harness log in as admin.
func startGuarded(t *testing.T) *harness.Node {
	t.Helper()
	n := harness.NewNode(t, "a", "--allow-flush", "--allow-forget", "--log-level", "debug",
		"--password-file", harness.File(t, "\uFEFF"+userPassword+"\r\n"), "--admin-password-file", harness.File(t, adminPassword+"\n"))
	n.User, n.Password = "admin", adminPassword
	n.Start()
	return n
}

func TestLoginAndPermissions(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	conn := n.Dial()
	for _, step := range []struct {
		want  string
		words []string
	}{
		{"-NOAUTH Authentication required.", []string{"GCOUNT", "INC", "k", "1"}},
		{"-NOAUTH HELLO must be called", []string{"HELLO", "3"}},
		{"-WRONGPASS invalid username-password pair", []string{"AUTH", adminPassword}},
		{"-WRONGPASS", []string{"HELLO", "3", "AUTH", userPassword, "admin"}},
		{"+OK", []string{"AUTH", userPassword}},
		{"+OK", []string{"GCOUNT", "INC", "k", "1"}},
		{"-NOPERM this user has no permissions to run the 'flushall' command", []string{"FLUSHALL"}},
		{"-WRONGPASS", []string{"AUTH", "admin", userPassword}},
		{"-NOPERM", []string{"SYSTEM", "FORGETALL"}},
		{":1", []string{"GCOUNT", "GET", "k"}},
		{"%7", []string{"HELLO", "3", "AUTH", "admin", adminPassword}},
		{"+OK", []string{"FLUSHALL"}},
		{"+OK", []string{"AUTH", "default", userPassword}},
		{"-NOPERM", []string{"FLUSHDB"}},
	} {
		if got := conn.Do(step.words...); !strings.HasPrefix(got, step.want) {
			t.Errorf("%q: got %q, want %q", step.words, got, step.want)
		}
	}
	log := n.Must("SYSTEM", "GETLOG")
	wantText(t, "the system log", log, "refused a login", "refused FLUSHALL", conn.LocalAddr().String())
	shown := log + n.Must("CONFIG", "GET", "*") + n.Must("INFO") + n.Must("SYSTEM", "STATUS") + n.Must("SYSTEM", "HISTORY")
	n.Stop()
	if all := shown + n.Stdout() + n.Stderr(); strings.Contains(all, "hunter2") {
		t.Errorf("a password shows in:\n%s", all)
	}
}

func TestLimitsBeforeAuthentication(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	member, silent, guesser := n.Dial(), n.Dial(), n.Dial()
	guesser.Send(strings.Repeat("AUTH x\n", 500))
	large := harness.Encode("ECHO", strings.Repeat("x", 20<<10))
	for _, input := range []string{large, "*11\r\n", strings.Repeat("x", 20<<10)} {
		stranger := n.Dial()
		stranger.Send(input)
		wantText(t, input, stranger.Rest(), "-ERR Protocol error", "before authentication")
	}
	member.Send(harness.Encode("AUTH", userPassword) + large)
	wantText(t, "a large command right behind AUTH", member.Reply()+member.Reply(), "+OK\r\n$20480\r\n")

	silent.Rest()
	guesser.Rest()
	n.AwaitOutput("did not authenticate in time")
	wantText(t, "a client that logged in, after the deadline", member.Do("PING"), "+PONG")
}

func TestGuessingDoesNotLockOthersOut(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	var guessers []*harness.Conn
	for range 40 {
		conn := n.Dial()
		conn.Send("AUTH admin guess\r\n")
		guessers = append(guessers, conn)
	}
	n.Expect("PONG", "PING")
	for _, conn := range guessers {
		wantText(t, "a guess", conn.Reply(), "-WRONGPASS")
	}
}

func TestPasswordRotation(t *testing.T) {
	t.Parallel()
	file := harness.File(t, "old\n")
	n := harness.Start(t, "--password-file", file)
	open := n.Dial()
	open.Do("AUTH", "old")
	for _, step := range []struct{ content, logged, accepted, refused string }{
		{"new\r\nold\r\n", `reloaded`, "old", "newer"},
		{"\n", `reload failed.*is empty`, "new", ""},
		{"new", `(?s)reload failed.*reloaded`, "new", "old"},
	} {
		harness.WriteFile(t, file, step.content)
		n.Signal(syscall.SIGHUP)
		n.AwaitOutput(step.logged)
		wantText(t, step.content, n.Dial().Do("AUTH", step.accepted), "+OK")
		wantText(t, step.content, n.Dial().Do("AUTH", step.refused), "-WRONGPASS")
	}
	wantText(t, "the open connection", open.Do("PING"), "+PONG")
}

// issueCertificate writes a new self-signed certificate for loopback, and returns settings that trust it alone.
func issueCertificate(t *testing.T, certFile, keyFile string) *tls.Config {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	harness.WriteFile(t, certFile, string(certPEM))
	harness.WriteFile(t, keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	config.RootCAs.AppendCertsFromPEM(certPEM)
	return config
}

func TestClientTLS(t *testing.T) {
	t.Parallel()
	certFile, keyFile := harness.File(t, ""), harness.File(t, "")
	n := harness.NewNode(t, "a", "--tls-cert-file", certFile, "--tls-key-file", keyFile)
	n.TLS = issueCertificate(t, certFile, keyFile)
	n.Start()
	n.Expect("0", "WAIT", 1, 1)
	sendThenRead(t, n.Dial())

	plain := harness.Dial(t, n.ClientAddr(), nil)
	plain.Send("PING\r\n")
	wantText(t, "without TLS", plain.Rest(), "-ERR this port needs TLS")
	wantExit(t, n.CLI("node", "status", "--tls-ca-file", certFile), 0, "leader")
	wantExit(t, n.CLI("node", "wait"), 1, "--tls-ca-file")
	wantExit(t, harness.Run(t, "node", "status", "--url", "redis://"+n.ClientAddr()), 1, "rediss://")

	renewed := issueCertificate(t, certFile, keyFile)
	n.Signal(syscall.SIGHUP)
	n.AwaitOutput("reloaded")
	n.Expect("PONG", "PING")
	if err := os.Remove(keyFile); err != nil {
		t.Fatal(err)
	}
	n.Signal(syscall.SIGHUP)
	n.AwaitOutput("reload failed")
	if err := n.NewClient(func(o *redis.Options) { o.TLSConfig = renewed }).Ping(t.Context()).Err(); err != nil {
		t.Errorf("the renewed certificate: %v", err)
	}
}
