package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/integration/faults/internal/cluster"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/node/admin"
)

const callTimeout = 2 * time.Second

// client runs ops on one node, one at a time, and records them.
type client struct {
	load  *Load
	node  history.Node
	redis *redis.Client
}

func (c *client) close() {
	if c.redis != nil {
		_ = c.redis.Close()
		c.redis = nil
	}
}

// do sends op between two INFO calls, which tell the checkers its epoch.
func (c *client) do(op history.Op) history.Op {
	if c.redis == nil {
		c.redis = c.load.cluster.Client(c.node, callTimeout)
	}
	ctx, batch := context.Background(), c.redis.Pipeline() // a call that has begun runs to its timeout
	calls, decode := redisCalls(op, c.load.recorder.Now()), func(op *history.Op, reply *redis.Cmd) error { return decodeRedis(op, reply.Val()) }
	if calls == nil {
		calls, decode = [][]any{words(op)}, decodeJylis
	}
	before := batch.Info(ctx, "sluice")
	var command *redis.Cmd
	for _, call := range calls {
		command = batch.Do(ctx, call...)
	}
	after := batch.Info(ctx, "sluice")
	start := c.load.recorder.Now()
	_, err := batch.Exec(ctx)
	op.Node, op.Span, op.Outcome = c.node, c.load.recorder.Since(start), history.Unknown

	if refusal, replied := errors.AsType[redis.Error](err); replied {
		op.Refusal = refusal.Error()
		if code, _, _ := strings.Cut(op.Refusal, " "); code == string(admin.Loading) || code == string(admin.Fenced) {
			op.Outcome = history.Failed
		}
	} else if err != nil {
		if errors.Is(err, cluster.ErrUnreached) {
			op.Outcome = history.Failed
		}
		c.close() // go-redis would hold a failed dial against the node for a second
	} else if err := errors.Join(decodeInfo(&op, before.Val(), after.Val()), decode(&op, command)); err != nil {
		op.Refusal = "a malformed reply: " + err.Error()
	} else {
		op.Outcome = history.OK
	}
	c.load.recorder.Op(op)
	return op
}

func words(op history.Op) []any {
	counter := "GCOUNT"
	if strings.HasPrefix(op.Key, signedCounters) {
		counter = "PNCOUNT"
	}
	switch op.Kind {
	case history.Increment:
		if op.Value < 0 {
			return []any{counter, "DEC", op.Key, -op.Value}
		}
		return []any{counter, "INC", op.Key, op.Value}
	case history.ReadCounter:
		return []any{counter, "GET", op.Key}
	case history.Add:
		return []any{"UJSON", "INS", op.Key, op.Value}
	case history.Remove:
		return []any{"UJSON", "RM", op.Key, op.Value}
	case history.ReadSet:
		return []any{"UJSON", "GET", op.Key}
	case history.Assign:
		return []any{"TREG", "SET", op.Key, op.Value, op.Value}
	}
	return []any{"TREG", "GET", op.Key}
}

func decodeJylis(op *history.Op, reply *redis.Cmd) (err error) {
	switch op.Kind {
	case history.ReadCounter:
		op.Value, err = reply.Int64()
	case history.ReadSet:
		var text string
		text, err = reply.Text()
		if err == nil { // one element prints bare, and none as nothing
			err = json.Unmarshal([]byte("["+strings.Trim(text, "[]")+"]"), &op.Members)
			slices.Sort(op.Members)
		}
	case history.ReadRegister:
		op.Value, err = registerValue(reply)
	default:
		err = expectOK(reply.Val())
	}
	return err
}

func expectOK(reply any) error {
	if reply != "OK" {
		return fmt.Errorf("%v is not OK", reply)
	}
	return nil
}

func decodeInfo(op *history.Op, before, after string) error {
	var beforeErr, afterErr error
	op.EpochBefore, beforeErr = infoField(before, "epoch")
	op.EpochAfter, afterErr = infoField(after, "epoch")
	return errors.Join(beforeErr, afterErr)
}

func registerValue(reply *redis.Cmd) (int64, error) {
	if pair, _ := reply.Slice(); len(pair) == 2 {
		if ts, ok := pair[1].(int64); ok && (pair[0] == strconv.FormatInt(ts, 10) || ts == 0 && pair[0] == "") {
			return ts, nil
		}
	}
	return 0, fmt.Errorf("%v is not a value with its own timestamp", reply.Val())
}

func infoField(info, name string) (uint64, error) {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	digits, _, _ := strings.Cut(rest, "\r")
	return strconv.ParseUint(digits, 10, 64)
}
