package command

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

const (
	defaultSyncMs = 5000

	// These go into Raft entries and log lines.
	maxRequestID = 64
	maxName      = 1024
)

func (c *Client) caller() admin.Caller {
	return admin.Caller{User: c.user.Name, Client: c.conn.Addr().String(), Stream: c.user.Stream}
}

// await returns a context that ends when the client goes, or after ms unless
// that is 0. It is only for waiting: a reset runs to its end, client or not.
func (c *Client) await(ms int64) (context.Context, func()) {
	ctx, stop := c.conn.Watch()
	if ms == 0 {
		return ctx, stop
	}
	ctx, cancel := context.WithTimeout(ctx, milliseconds(ms))
	return ctx, func() { cancel(); stop() }
}

// report replies with result as JSON, unless there is an error.
func report[T any](c *Client, result T, err error) error {
	if err != nil {
		return err
	}
	text, err := json.Marshal(result)
	c.out.Bulk(text)
	return err
}

func wait(c *Client, args [][]byte) error {
	replicas, replicasOK := crdt.ParseInt(args[0])
	ms, msOK := crdt.ParseInt(args[1])
	switch {
	case !replicasOK:
		return errNotInteger
	case !msOK:
		return failf("timeout is not an integer or out of range")
	case ms < 0:
		return failf("timeout is negative")
	}
	ctx, stop := c.await(ms)
	defer stop()
	c.out.Int(int64(c.node.Wait(ctx, c.session.Written(), int(min(max(replicas, 0), math.MaxInt32)))))
	return nil
}

func systemSync(c *Client, args [][]byte) error {
	ms, err := optionalNumber("ms", args, defaultSyncMs)
	if err != nil {
		return err
	}
	ctx, stop := c.await(int64(ms))
	defer stop()
	return c.ok(c.node.Sync(ctx))
}

func systemGetLog(c *Client, args [][]byte) error {
	count, err := optionalNumber("count", args, -1)
	if err != nil {
		return err
	}
	lines := c.node.SystemLog(c.ctx, count)
	c.out.Array(len(lines))
	for _, line := range lines {
		c.out.Array(2)
		c.out.BulkString(line.Text)
		c.out.Int(line.UnixMs)
	}
	return nil
}

func systemStatus(c *Client, _ [][]byte) error { return report(c, c.node.Status(c.ctx), nil) }

// flushMode checks the option of FLUSHALL and FLUSHDB. Both modes promise the same.
func flushMode(args [][]byte) error {
	if len(args) > 1 || (len(args) == 1 && !is(args[0], "SYNC") && !is(args[0], "ASYNC")) {
		return errSyntax
	}
	return nil
}

func flushAll(c *Client, args [][]byte) error {
	if err := flushMode(args); err != nil {
		return err
	}
	_, err := c.node.Flush(c.ctx, c.caller(), false)
	return c.ok(err)
}

func flushDB(c *Client, args [][]byte) error {
	if err := flushMode(args); err != nil {
		return err
	}
	return c.ok(c.node.FlushDB(c.ctx, c.caller(), c.db))
}

func systemFlush(c *Client, args [][]byte) error {
	caller, force := c.caller(), false
	for len(args) > 0 {
		switch {
		case is(args[0], "FORCE"):
			force, args = true, args[1:]
		case !is(args[0], "ID"):
			return unknownOption(args[0])
		case len(args) == 1 || len(args[1]) == 0 || len(args[1]) > maxRequestID || !isPlainWord(args[1]):
			return badArgument(fmt.Sprintf("id must be 1 to %d printable characters", maxRequestID))
		default:
			caller.RequestID, args = string(args[1]), args[2:]
		}
	}
	result, err := c.node.Flush(c.ctx, caller, force)
	return report(c, result, err)
}

func systemForget(c *Client, _ [][]byte) error { return c.ok(c.node.Forget(c.ctx, c.caller())) }

func systemRemove(c *Client, args [][]byte) error {
	if len(args[0]) > maxName {
		return failf("no member is named '%s'", resp.Excerpt(args[0]))
	}
	return c.ok(c.node.Remove(c.ctx, c.caller(), string(args[0])))
}

func systemRecover(c *Client, _ [][]byte) error {
	result, err := c.node.Recover(c.ctx, c.caller())
	return report(c, result, err)
}

func systemVerify(c *Client, _ [][]byte) error {
	ctx, stop := c.await(0)
	defer stop()
	result, err := c.node.Verify(ctx)
	return report(c, result, err)
}

func systemHistory(c *Client, _ [][]byte) error {
	result, err := c.node.History(c.ctx)
	return report(c, result, err)
}
