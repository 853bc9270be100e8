package web

import (
	"context"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/node/admin"
)

// fixedNode always reports one status.
type fixedNode struct{ status admin.Status }

func (fixedNode) Unready() error                        { return nil }
func (n fixedNode) Status(context.Context) admin.Status { return n.status }
func (fixedNode) Figures() Figures                      { return Figures{} }
func (fixedNode) Pulse() (int64, time.Duration)         { return 0, 0 }

var tags = regexp.MustCompile(`<[^>]*>`)

// sectionText returns the words of one section of the page.
func sectionText(t *testing.T, status admin.Status, id string) string {
	t.Helper()
	response := httptest.NewRecorder()
	servePage(newWatch(t.Context(), fixedNode{status}), response, nil)
	_, rest, found := strings.Cut(response.Body.String(), `<section id="`+id+`">`)
	if !found {
		t.Fatalf("no section %s in %s", id, response.Body)
	}
	section, _, _ := strings.Cut(rest, "</section>")
	return strings.Join(strings.Fields(tags.ReplaceAllString(section, " ")), " ")
}

func TestThePageListsKeptEpochsAndFixtures(t *testing.T) {
	then := time.Now().Add(-150 * time.Minute)
	held := admin.Held{Keys: 12345, Bytes: 3 << 20, Members: []string{"a", "<b>"}}
	status := admin.Status{
		ClusterID:  "c",
		KeptEpochs: []admin.KeptEpoch{{Epoch: 0, Held: held, Flushed: then, Expires: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}},
		Fixtures:   []admin.Fixture{{Name: "seed", Held: held, Saved: then}, {Name: "lost", Saved: then}},
	}
	for id, want := range map[string]string{
		"kept": "Kept epochs sluice node admin unflush --epoch N brings one back. Epoch Keys Size Flushed Kept until On " +
			"0 12,345 3.0 MiB 2h30m ago 2030-01-02 03:04:05 UTC a, &lt;b&gt;",
		"fixtures": "Fixtures sluice node admin flush --to NAME resets the cluster to one. Name Keys Size Saved On " +
			"seed 12,345 3.0 MiB 2h30m ago a, &lt;b&gt; lost 0 0 B 2h30m ago no member that answers",
	} {
		if got := sectionText(t, status, id); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := sectionText(t, admin.Status{ClusterID: "c"}, id); got != "" {
			t.Errorf("with nothing to list, the section %s says %q", id, got)
		}
	}
}
