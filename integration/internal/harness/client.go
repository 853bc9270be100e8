package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/node/admin"
)

// Client returns the go-redis client of the node's current run. It never
// retries, so a command is sent at most once.
func (n *Node) Client() *redis.Client { return n.client }

// NewClient returns a client of its own, with options adjusted by change.
func (n *Node) NewClient(change func(*redis.Options)) *redis.Client {
	options := &redis.Options{
		Addr: n.ClientAddr(), Username: n.User, Password: n.Password, TLSConfig: n.TLS,
		MaxRetries: -1, DialerRetries: 1, PoolSize: 64, ContextTimeoutEnabled: true,
		DialTimeout: Patience, ReadTimeout: Patience, WriteTimeout: Patience,
	}
	change(options)
	client := redis.NewClient(options)
	n.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Try sends a command, and returns the reply as fmt.Sprint shows it: OK, 3, [[b 2] [a 1]].
// Unlike the methods that fail the test, it may be called from any goroutine.
func (n *Node) Try(args ...any) (string, error) {
	reply, err := n.client.Do(context.Background(), args...).Result()
	if err != nil {
		return "", err
	}
	return fmt.Sprint(reply), nil
}

// Must is Try for a command that has to succeed.
func (n *Node) Must(args ...any) string {
	n.t.Helper()
	reply, err := n.Try(args...)
	if err != nil {
		n.t.Fatalf("%s: %.100v: %v", n.Name, args, err)
	}
	return reply
}

func (n *Node) check(want string, args []any) error {
	if got, err := n.Try(args...); err != nil {
		return fmt.Errorf("%s: %.100v: %w", n.Name, args, err)
	} else if got != want {
		return fmt.Errorf("%s: %.100v: got %.500q, want %.500q", n.Name, args, got, want)
	}
	return nil
}

// Expect fails the test unless the command has this reply now.
func (n *Node) Expect(want string, args ...any) {
	n.t.Helper()
	if err := n.check(want, args); err != nil {
		n.t.Fatal(err)
	}
}

// Await repeats a command until it has this reply.
func (n *Node) Await(want string, args ...any) {
	n.t.Helper()
	Eventually(n.t, func() error { return n.check(want, args) })
}

// Refuses fails the test unless the command gets an error with this code, and returns its text.
func (n *Node) Refuses(code admin.Code, args ...any) string {
	n.t.Helper()
	reply, err := n.Try(args...)
	if err == nil || !strings.HasPrefix(err.Error(), string(code)+" ") {
		n.t.Fatalf("%s: %.100v: got %q, %v; want a %s error", n.Name, args, reply, err, code)
	}
	return err.Error()
}

// Sync waits until every member has all that any member has now. It keeps
// trying while a member is out of reach.
func (n *Node) Sync() {
	n.t.Helper()
	n.Await("OK", "SYSTEM", "SYNC")
}

// Status returns the node's view of its cluster.
func (n *Node) Status() (status admin.Status) {
	n.t.Helper()
	if err := json.Unmarshal([]byte(n.Must("SYSTEM", "STATUS")), &status); err != nil {
		n.t.Fatal(err)
	}
	return status
}

// AwaitStatus polls until the node's status satisfies ok, and returns that status.
func (n *Node) AwaitStatus(what string, ok func(admin.Status) bool) (status admin.Status) {
	n.t.Helper()
	Eventually(n.t, func() error {
		status = n.Status()
		if !ok(status) {
			return fmt.Errorf("%s: waiting for %s: %+v", n.Name, what, status)
		}
		return nil
	})
	return status
}

// URL returns the node's URL, with the harness's login.
func (n *Node) URL() string {
	u := url.URL{Scheme: "redis", Host: n.ClientAddr()}
	if n.TLS != nil {
		u.Scheme = "rediss"
	}
	if n.Password != "" {
		u.User = url.UserPassword(n.User, n.Password)
	}
	return u.String()
}

// CLI runs a sluice command with --url set to this node.
func (n *Node) CLI(args ...string) Result {
	n.t.Helper()
	return Run(n.t, slices.Concat(args, []string{"--url", n.URL()})...)
}

// CLIJSON runs a sluice command that has to succeed, and decodes its --json output into result.
func (n *Node) CLIJSON(result any, args ...string) {
	n.t.Helper()
	run := n.CLI(slices.Concat(args, []string{"--json"})...)
	if err := json.Unmarshal([]byte(run.Stdout), result); err != nil || run.Code != 0 {
		n.t.Fatalf("%v: %v: %+v", args, err, run)
	}
}
