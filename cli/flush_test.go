package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluicedb/sluice/node/admin"
)

// scripted stands in for a node. Each SYSTEM FLUSH takes the next error, and succeeds once there are none.
type scripted struct {
	failures []error
	requests map[string]int
}

type errorReply string

func (e errorReply) Error() string { return string(e) }
func (errorReply) RedisError()     {}

func (*scripted) DialHook(redis.DialHook) redis.DialHook { return nil }

func (*scripted) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook { return nil }

func (s *scripted) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(_ context.Context, cmd redis.Cmder) (err error) {
		if cmd.Name() == "system" {
			s.requests[cmd.String()]++
			if len(s.failures) > 0 {
				err, s.failures = s.failures[0], s.failures[1:]
			}
		}
		cmd.(*redis.Cmd).SetVal(`{"epoch":1}`)
		return err
	}
}

func TestFlushRetriesOnlyAnUnknownOutcome(t *testing.T) {
	unavailable, unconfirmed := errorReply("UNAVAILABLE no quorum"), errorReply("UNCONFIRMED c is silent")
	for _, c := range []struct {
		failures []error
		want     admin.Code
	}{
		{[]error{io.EOF, unconfirmed}, ""},
		{[]error{unavailable}, admin.Unavailable},
		{[]error{unconfirmed, unavailable, unavailable}, admin.Unconfirmed},
		{[]error{io.EOF, unavailable, io.EOF}, admin.Unconfirmed},
	} {
		node := &scripted{failures: c.failures, requests: map[string]int{}}
		member := newClient(clientSettings{target: target{addr: "127.0.0.1:0"}, timeout: time.Second})
		member.redis.AddHook(node)
		var err error
		synctest.Test(t, func(t *testing.T) { _, err = reset[admin.Flush](t.Context(), member, false, "FLUSH") })
		member.close()
		if (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), string(c.want)) || len(node.requests) != 1 {
			t.Errorf("after %q: got %v from the requests %v", errors.Join(c.failures...), err, node.requests)
		}
	}
}
