package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/node/admin"
)

func TestStatusPutsProblemsFirstAndAlignsWithOrWithoutColour(t *testing.T) {
	status := admin.Status{
		ClusterID: "c1", Epoch: 2, Leader: "a", Name: "a",
		Problems: []admin.Problem{{
			Code: "member_unreachable", Severity: admin.Warning, What: "東京 is unreachable", Next: "start it",
			Commands: []admin.Command{{To: "remove it", Run: "sluice node admin remove --name '東京'"}},
		}},
		Members: []admin.Member{
			{Name: "a", Addr: "h:1", Voter: true, Reachable: true, Keys: 12345, Disk: true, AllowFlush: true, Version: "1"},
			{Name: "東京", Addr: "h:2", LagSeconds: 3, BehindSeconds: map[string]float64{"a": 3, "b": 3725}, Version: "1"},
		},
		Streams:      []admin.Stream{{ID: "s1", Kind: "dr", Tag: "west", RetainedBytes: 3 << 20, MaxRetainedBytes: 4 << 20, IdleSeconds: 61, Abandoned: true}},
		Tags:         []admin.TagState{{Kind: "backup", Tag: "nightly", State: "completed"}},
		RecentResets: []admin.Event{{Time: time.Now().Add(-50 * time.Hour), Action: "flush", User: "admin", Node: "a", Outcome: "epoch 2"}},
	}
	const want = `Problem: 東京 is unreachable (warning, member_unreachable)
   Next: start it
         To remove it:
           sluice node admin remove --name '東京'

Cluster c1, epoch 2, leader a, as seen by a

NAME  ADDRESS  ROLE       STATE        KEYS    LAG            STORAGE  FLUSH  VERSION
a     h:1      leader     up           12,345  0s             disk     yes    1
東京  h:2      non-voter  unreachable  -       1h2m behind b  memory   no     1

STREAM  KIND  TAG   RETAINED                  IDLE
s1      dr    west  3.0 MiB of 4.0 MiB (75%)  1m1s (abandoned?)

TAG      KIND    STATE      LAG
nightly  backup  completed  -

RESET  WHEN      USER   THROUGH  OUTCOME
flush  2d2h ago  admin  a        epoch 2
`
	for _, paint := range []palette{plain, true} {
		var out strings.Builder
		describeStatus(&out, paint, status)
		if got := colours.ReplaceAllString(out.String(), ""); got != want || (got != out.String()) != bool(paint) {
			t.Errorf("with colour %v:\n%s", paint, out.String())
		}
	}
	if (Process{Stdout: new(strings.Builder)}).palette() != plain {
		t.Error("what is not a terminal gets colour")
	}
}
