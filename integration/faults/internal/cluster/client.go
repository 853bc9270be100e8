package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/node/admin"
)

// ErrUnreached matches the error of a call that was never sent.
var ErrUnreached = errors.New("no connection")

// Client opens a client with one connection. It never retries, since a write
// that is sent twice would be recorded once.
func (c *Cluster) Client(n history.Node, timeout time.Duration) *redis.Client {
	return c.ClientOf(n, 0, timeout)
}

// ClientOf is Client for one database.
func (c *Cluster) ClientOf(n history.Node, db int, timeout time.Duration) *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr: "127.0.0.1:0", // only a label: Dialer picks the address
		Dialer: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := c.Network.Dial(ctx, n)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnreached, err)
			}
			return conn, nil
		},
		DB: db, Password: c.password, Protocol: 2, DisableIdentity: true, PoolSize: 1, MaxRetries: -1,
		DialerRetries: 1, DialerRetryTimeout: time.Millisecond, DialTimeout: timeout, ReadTimeout: timeout, WriteTimeout: timeout,
	})
}

// Call runs one command on a connection of its own.
func (c *Cluster) Call(ctx context.Context, n history.Node, words ...string) (string, error) {
	client := c.Client(n, 30*time.Second)
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	reply, err := client.Do(ctx, args...).Result()
	return fmt.Sprint(reply), err
}

// Ask runs a SYSTEM command that answers with a report.
func Ask[T admin.Status | admin.Flush | admin.Verification](ctx context.Context, c *Cluster, n history.Node, words ...string) (report T, err error) {
	text, err := c.Call(ctx, n, append([]string{"SYSTEM"}, words...)...)
	if err == nil {
		err = json.Unmarshal([]byte(text), &report)
	}
	return report, err
}

// Serving returns nil if n answers data commands.
func (c *Cluster) Serving(ctx context.Context, n history.Node) error {
	_, err := c.Call(ctx, n, "GCOUNT", "GET", "probe")
	return err
}

// Whole returns n's status, and an error unless n sees a leader and all five as settled members.
func (c *Cluster) Whole(ctx context.Context, n history.Node) (admin.Status, error) {
	status, err := Ask[admin.Status](ctx, c, n, "STATUS")
	up := 0
	for _, m := range status.Members {
		if m.Reachable && !m.Fenced {
			up++
		}
	}
	if err == nil && (up != history.Nodes || len(status.Members) != up || status.Leader == "" || !status.Settled) {
		err = fmt.Errorf("it reaches %d of %d members; leader %q; voters chosen: %t; problems: %v",
			up, len(status.Members), status.Leader, status.Settled, status.Problems)
	}
	return status, err
}

// Await polls until check returns nil, or else returns its last error.
func Await(ctx context.Context, limit time.Duration, check func() error) error {
	for deadline := time.Now().Add(limit); ; {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if !Sleep(ctx, 50*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
