package cli

import (
	"context"
	"encoding/json"
	"flag"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
)

// statusOnly stands in for a node that answers every command with one status.
type statusOnly struct {
	*scripted
	status admin.Status
}

func (s statusOnly) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(_ context.Context, cmd redis.Cmder) error {
		text, err := json.Marshal(s.status)
		cmd.(*redis.Cmd).SetVal(string(text))
		return err
	}
}

func TestFlushQuestionTellsWhatStandsInTheWay(t *testing.T) {
	problems := []admin.Problem{{What: "b is down", Next: "start it"}}
	members := []admin.Member{{Name: "a", AllowFlush: true}, {Name: "b"}}
	for want, status := range map[string]admin.Status{
		"a has not joined a cluster":     {Name: "a"},
		"Problem: b is down":             {Name: "a", ClusterID: "c", Members: members, Problems: problems},
		"--allow-flush is missing on b.": {Name: "a", ClusterID: "c", Members: members},
	} {
		member := newClient(clientSettings{target: target{addr: "127.0.0.1:0"}, timeout: time.Minute})
		member.redis.AddHook(statusOnly{status: status})
		var out strings.Builder
		c := cli.NewContext(&cli.App{}, new(flag.FlagSet), nil)
		err := Process{Stderr: &out}.confirmOn(c, member, func(w io.Writer, status admin.Status) error {
			explainFlush(w, status, flushOptions{})
			return nil
		})
		member.close()
		if err == nil || !strings.Contains(out.String()+err.Error(), want) {
			t.Errorf("got %q, %v; want %q", out.String(), err, want)
		}
	}
}

func TestForgetPromisesNoRefillToARemovedNode(t *testing.T) {
	var out strings.Builder
	explainForget(&out, admin.Status{Name: "c", ClusterID: "c", Members: []admin.Member{{Name: "a"}, {Name: "b"}}})
	if !strings.Contains(out.String(), "not a member") {
		t.Errorf("got %q", out.String())
	}
}
