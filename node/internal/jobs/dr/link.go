package dr

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	dialTimeout = 2 * time.Second
	// A source answers within answerTimeout, if only to say that it cannot.
	silence = answerTimeout + time.Second
)

// link is a connection to whichever member of a source answers, for one goroutine.
type link struct {
	d      *DR
	client *redis.Client
	addr   string // of client, or of the last one
	shun   string // an address to try last
	// version is that of the tag whose settings client was made with.
	version uint64
}

func (l *link) close() {
	if l.client != nil {
		_ = l.client.Close()
		l.client = nil
	}
}

// ask is one call on a link of its own.
func (d *DR) ask(ctx context.Context, timeout time.Duration, tag raftfsm.Tag, op string, req request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	l := link{d: d}
	defer l.close()
	return l.call(ctx, tag, op, req)
}

// call tries each member until one gives a reply or a verdict. Every operation is safe to repeat.
func (l *link) call(ctx context.Context, tag raftfsm.Tag, op string, req request) (reply, error) {
	req.Cluster, req.Stream, req.Tag, req.Level = tag.DR.Cluster, tag.Run, tag.Name, l.d.Cluster.Level()
	req.Tokens = tokensOf(tag)
	req.Processes, req.Reader = append([]string{l.d.process}, req.Processes...), l.d.clientAddr()
	message, err := encode(req, req.body)
	if err != nil {
		return reply{}, err
	}
	var failures []string
	addrs := l.candidates(tag.DR)
	for i, addr := range addrs {
		if l.client == nil || addr != l.addr || tag.Version != l.version {
			l.connect(addr, tag, op)
		}
		answer, err := l.exchange(ctx, len(addrs)-i, op, message)
		if err == nil && answer.Verdict != nil {
			return reply{}, answer.Verdict
		} else if err == nil {
			return answer, nil
		}
		l.close()
		failures = append(failures, addr+": "+explain(tag.DR.Source, err))
		if ctx.Err() != nil {
			break
		}
	}
	return reply{}, errors.New("the source cannot be used: " + strings.Join(failures, "; "))
}

// tokensOf returns the tokens of which one is the holder of a tag's stream.
func tokensOf(tag raftfsm.Tag) []string {
	return slices.DeleteFunc([]string{tag.DR.Holder, tag.DR.Next}, func(token string) bool { return token == "" })
}

// candidates lists the member in use, those that the operator named, then the rest.
func (l *link) candidates(job raftfsm.DRJob) (addrs []string) {
	known := slices.Concat(job.Source.Addrs, slices.Sorted(maps.Values(job.Learned)))
	for _, addr := range slices.Concat([]string{l.addr}, known) {
		if addr != l.shun && slices.Contains(known, addr) && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if slices.Contains(known, l.shun) {
		addrs = append(addrs, l.shun)
	}
	return addrs
}

func (l *link) connect(addr string, tag raftfsm.Tag, op string) {
	l.close()
	source, patience := tag.DR.Source, silence
	if op == opReverse {
		patience = reverseTimeout + time.Second
	}
	options := dial.Options(addr, dial.Login{User: source.User, Password: string(source.Password), Admin: true})
	options.ReadTimeout, options.WriteTimeout, options.DialTimeout = -2, -2, dialTimeout // the connection sets the deadlines
	options.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		conn = dial.Watchful(conn, patience)
		if !source.TLS {
			return conn, nil
		}
		config, _ := dial.TLS(source.CA) // one that holds no certificate trusts nobody
		config.ServerName, _, _ = net.SplitHostPort(addr)
		secure := tls.Client(conn, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return secure, nil
	}
	l.client, l.addr, l.version = redis.NewClient(options), addr, tag.Version
}

func (l *link) exchange(ctx context.Context, left int, op string, message []byte) (reply, error) {
	// One member that hangs must not use up the time of those that are left.
	if deadline, ok := ctx.Deadline(); ok && left > 1 && op != opReverse {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	client := l.client
	stop := context.AfterFunc(ctx, func() { _ = client.Close() })
	call := redis.NewStringCmd(ctx, "SYSTEM", subject, op, message)
	_ = client.Process(ctx, call) // Bytes has the error
	received, err := call.Bytes()
	if !stop() {
		return reply{}, context.DeadlineExceeded
	} else if err != nil {
		return reply{}, err
	}
	answer, body, err := decode[reply](received)
	answer.body = body
	return answer, err
}

func explain(source raftfsm.Endpoint, err error) string {
	var untrusted *tls.CertificateVerificationError
	var plain tls.RecordHeaderError
	var network net.Error
	switch {
	case redis.HasErrorPrefix(err, "WRONGPASS") && holdsToken(source):
		return "it does not know this DR's token, so a different cluster may be at that address; use `sluice dr modify --source` or `sluice dr abort`"
	case redis.HasErrorPrefix(err, "NOAUTH"), redis.HasErrorPrefix(err, "WRONGPASS"), redis.HasErrorPrefix(err, "NOPERM"):
		code, _, _ := strings.Cut(err.Error(), " ")
		return "it answers " + code + "; give its admin password with --source-password-file"
	case redis.HasErrorPrefix(err, "unknown command"):
		return "it is not a Sluice node"
	case errors.As(err, &untrusted):
		return fmt.Sprintf("%v; give its authority with --source-tls-ca-file, and use a host that the certificate names", untrusted)
	case errors.As(err, &plain):
		return "it does not speak TLS; use redis://"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return "unreachable (it closed the connection; if it has TLS, use rediss://)"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "unreachable (connection refused)"
	case errors.As(err, &network) && network.Timeout():
		return "unreachable (no answer in time)"
	}
	return fmt.Sprintf("%.400s", strings.TrimPrefix(err.Error(), "ERR "))
}

// learn returns the addresses to keep from a HELLO. A member that is away keeps its
// old one. A loopback address means nothing to a destination on another machine.
func learn(job raftfsm.DRJob, members map[string]string) map[string]string {
	learned := map[string]string{}
	for id, addr := range members {
		if addr == "" {
			addr = job.Learned[id]
		}
		if addr != "" && (!isLoopback(addr) || slices.ContainsFunc(job.Source.Addrs, isLoopback)) {
			learned[id] = addr
		}
	}
	return learned
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
