package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// eventsUpTo returns the messages that come before a marker.
func eventsUpTo(subscriber *harness.Conn, marker string) (events []string) {
	for {
		message := receive(subscriber).texts()
		if message[2] == marker {
			return events
		}
		events = append(events, fmt.Sprintf("%q", message[2:]))
	}
}

// Commands whose effects Redis leaves open are left out, and so are keys that are born expired.
func TestKeyspaceNotifications(t *testing.T) {
	t.Parallel()
	var callers, subscribers []*harness.Conn
	for _, addr := range []string{startSluice(t, false).ClientAddr(), startRedis(t)} {
		caller, subscriber := harness.Dial(t, addr, nil), harness.Dial(t, addr, nil)
		if reply := ask(caller, "CONFIG", "SET", "notify-keyspace-events", "KEAn"); reply.failed() {
			t.Fatal(reply)
		}
		ask(subscriber, "PSUBSCRIBE", "*")
		callers, subscribers = append(callers, caller), append(subscribers, subscriber)
	}
	g, reported, seen := newGenerator(*seed, 0), map[string]bool{}, 0
	for range *commands / 8 {
		c := g.command(forms)
		if c.blocks() || c.lexical() || c.is("SPOP") || c.has("EXAT") || c.has("PXAT") || c.has("FAIL") { // for the last, see refusedGrowth
			continue
		}
		var events [2][]string
		for i := range events {
			ask(callers[i], c...)
			ask(callers[i], "PUBLISH", "marker", "")
			_ = subscribers[i].SetDeadline(time.Now().Add(harness.Patience))
			events[i] = eventsUpTo(subscribers[i], "marker")
			if c.is("RENAME", "COPY") { // Redis calls the key new even if it replaces one
				events[i] = slices.DeleteFunc(events[i], func(event string) bool { return strings.Contains(event, `new"`) })
			}
		}
		seen += len(events[1])
		if !slices.Equal(events[0], events[1]) && !reported[c.name()] {
			reported[c.name()] = true
			t.Errorf("%v:\nSluice: %.400s\nRedis:  %.400s", c, fmt.Sprint(events[0]), fmt.Sprint(events[1]))
		}
	}
	if seen < *commands/40 {
		t.Errorf("only %d notifications were compared", seen)
	}
}
