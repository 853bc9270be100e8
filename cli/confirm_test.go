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

func TestResetsSayWhatTheyLeaveOut(t *testing.T) {
	now := time.Now()
	last := admin.KeptEpoch{Epoch: 9, Held: admin.Held{Keys: 1}, Flushed: now}
	quiet := admin.Status{FlushRetentionSeconds: 60, Members: []admin.Member{{Keys: 5, AllowFlush: true}}, KeptEpochs: []admin.KeptEpoch{last}}
	quiet.RecentResets = []admin.Event{{Action: "flushdb", Time: now.Add(-time.Second)}}
	busy := admin.Status{
		FlushRetentionSeconds: 60,
		KeptEpochs:            []admin.KeptEpoch{last, {Epoch: 7, Held: admin.Held{Keys: 55}}},
		Fixtures:              []admin.Fixture{{Name: "seed"}},
		Streams:               []admin.Stream{{Kind: "dr", Tag: "west"}, {Kind: "backup", Tag: "live"}},
		RecentResets:          []admin.Event{{Action: "flushdb", Time: now.Add(time.Second)}},
	}
	survivors := []string{"fixture seed is not purged", `DR copy "west" is not purged`, `backup "live" is not purged`}
	for name, c := range map[string]struct {
		explain func(io.Writer, admin.Status)
		notes   []string // the busy cluster gets them, and the quiet one does not
	}{
		"flush":         {explainUndoing, []string{"no key is not kept"}},
		"purge":         {explainPurge, survivors},
		"flush --purge": {func(w io.Writer, s admin.Status) { explainFlush(w, s, flushOptions{purge: true}) }, survivors},
		"unflush":       {func(w io.Writer, s admin.Status) { explainAlternatives(w, s, last) }, []string{"55 keys", "--epoch 7", "FLUSHDB"}},
	} {
		var whenBusy, whenQuiet strings.Builder
		c.explain(&whenBusy, busy)
		c.explain(&whenQuiet, quiet)
		for _, note := range c.notes {
			if !strings.Contains(whenBusy.String(), note) || strings.Contains(whenQuiet.String(), note) {
				t.Errorf("%s: want %q in\n%s\nand not in\n%s", name, note, &whenBusy, &whenQuiet)
			}
		}
	}
}

func TestFlushAsksNothingOfAReadOnlyCluster(t *testing.T) {
	member := newClient(clientSettings{target: target{addr: "127.0.0.1:0"}, timeout: time.Minute})
	defer member.close()
	member.redis.AddHook(statusOnly{status: admin.Status{ClusterID: "c", ReadOnly: true}})
	var out strings.Builder
	err := Process{Stderr: &out}.flush(cli.NewContext(&cli.App{}, new(flag.FlagSet), nil), member)
	if err == nil || !strings.Contains(err.Error(), "read-only") || out.Len() > 0 {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
