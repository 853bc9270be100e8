package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

const dialTimeout = 5 * time.Second

// client talks to one node. It never retries by itself, since only the caller
// knows whether that is safe.
type client struct {
	clientSettings
	redis *redis.Client
}

func newClient(settings clientSettings) *client {
	return &client{settings, redis.NewClient(settings.options())}
}

func (s clientSettings) options() *redis.Options {
	options := dial.Options(s.addr, dial.Login{User: s.user, Password: s.password, Admin: s.admin})
	options.DialTimeout, options.ReadTimeout, options.ContextTimeoutEnabled = min(dialTimeout, s.timeout), s.timeout, true
	if s.tls {
		options.TLSConfig, _ = dial.TLS(s.ca) // readCA has checked it
	}
	return options
}

func (c *client) close() { _ = c.redis.Close() }

// call sends one command. An error reply comes back as an *admin.Error; any
// other error leaves it unknown whether the command ran.
func (c *client) call(ctx context.Context, words ...string) (string, error) {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	reply, err := c.redis.Do(ctx, args...).Text()
	if err != nil {
		return "", c.explain(err)
	}
	return reply, nil
}

func (c *client) explain(err error) error {
	var refusal redis.Error
	var untrusted *tls.CertificateVerificationError
	var plain tls.RecordHeaderError
	var network net.Error
	switch {
	case errors.As(err, &refusal):
		code, message, _ := strings.Cut(refusal.Error(), " ")
		return &admin.Error{Code: admin.Code(code), Message: message + c.hint(code, message)}
	case errors.As(err, &untrusted):
		return fmt.Errorf("%s: %w; give its authority with --tls-ca-file, and use a host that the certificate names", c.addr, err)
	case errors.As(err, &plain):
		return fmt.Errorf("%s: %w; use redis:// for a node without TLS", c.addr, err)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%s: %w; start a node there, or name another with --url", c.addr, syscall.ECONNREFUSED)
	case errors.As(err, &network) && network.Timeout():
		return fmt.Errorf("%s did not answer in time; check --url, or raise --timeout", c.addr)
	}
	return fmt.Errorf("%s: %w; check that --url names the client port of a running node, with rediss:// if it has TLS", c.addr, err)
}

func (c *client) hint(code, message string) string {
	switch {
	case code == "NOAUTH":
		return " Give the password with --password-file."
	case code == "WRONGPASS":
		return " Check the password, and any user in --url: a node has only default and admin."
	case code == "NOPERM" && strings.Contains(message, "--admin-password-file"):
		return "" // the node has said what to do
	case code == "NOPERM" && c.user == dial.DefaultUser:
		return "; --url names the user default, and this needs admin"
	case code == "NOPERM" && c.password != "":
		return "; the password given is not the one in the node's --admin-password-file"
	case code == "NOPERM":
		return "; give the admin password with --password-file"
	case strings.HasPrefix(message, "unknown command"):
		return "(is " + c.addr + " a Sluice node?)"
	}
	return ""
}

// report sends a SYSTEM command and decodes its JSON reply.
func report[T any](ctx context.Context, c *client, words ...string) (T, error) {
	var result T
	reply, err := c.call(ctx, append([]string{"SYSTEM"}, words...)...)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal([]byte(reply), &result); err != nil {
		return result, fmt.Errorf("cannot read the reply of %s; use the same version of sluice as the node: %w", c.addr, err)
	}
	return result, nil
}

// operate runs one operation on streams, backups, DR or a restore.
func operate[Resp, Req any](ctx context.Context, c *client, subject, operation string, request Req) (Resp, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return *new(Resp), err
	}
	return report[Resp](ctx, c, subject, operation, string(body))
}

func (c *client) status(ctx context.Context) (admin.Status, error) {
	status, err := report[admin.Status](ctx, c, "STATUS")
	for _, problem := range status.Problems {
		c.aim(problem.Commands)
	}
	return status, err
}

// aim gives the commands that a node suggests the --url that this one had, without its password.
// If they were pasted without it, they could reach another cluster.
func (s clientSettings) aim(commands []admin.Command) {
	url := either(s.tls, "rediss://", "redis://") + s.addr
	for i, command := range commands {
		if s.repeatsURL && !strings.Contains(command.Run, " --disk-dir ") { // that one is for a node which has stopped
			commands[i].Run += " --url " + words.Shell(url)
		}
	}
}

// database returns a client of one database. The library would select it before the login.
func (s clientSettings) database(db int) *redis.Client {
	options := s.options()
	login := options.OnConnect
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		if err := login(ctx, conn); err != nil || db == 0 {
			return err
		}
		return conn.Select(ctx, db).Err()
	}
	return redis.NewClient(options)
}

func (s clientSettings) info(ctx context.Context) (map[string]map[string]string, error) {
	client := s.database(0)
	defer func() { _ = client.Close() }()
	return client.InfoMap(ctx).Result()
}
