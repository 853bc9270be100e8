package bus

import (
	"bytes"
	"slices"
	"testing"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// What decodes, as a note or as messages, must encode to something that decodes the same.
func FuzzNotesAndMessages(f *testing.F) {
	f.Add(note{kind: waiter, ticket: 7, name: "jobs"}.withCount(1)(nil)[1:])
	f.Add([]byte(pubsub.Batch(nil).Add(pubsub.Message{Once: 3, Channel: []byte("news"), Text: []byte("text")})))
	f.Fuzz(func(t *testing.T, body []byte) {
		r := codec.NewReader(body)
		if n, count := readNote(&r); r.Err() == nil {
			again := codec.NewReader(n.withCount(count)(nil)[1:])
			if got, gotCount := readNote(&again); got != n || gotCount != count || again.Err() != nil {
				t.Fatalf("%d of %+v comes back as %d of %+v: %v", count, n, gotCount, got, again.Err())
			}
		}

		messages := slices.Collect(pubsub.Batch(body).Messages)
		var again pubsub.Batch
		for _, m := range messages {
			again = again.Add(m)
		}
		same := func(a, b pubsub.Message) bool {
			return a.Kind == b.Kind && a.Once == b.Once && bytes.Equal(a.Channel, b.Channel) && bytes.Equal(a.Text, b.Text)
		}
		if got := slices.Collect(again.Messages); !slices.EqualFunc(got, messages, same) {
			t.Fatalf("%+v comes back as %+v", messages, got)
		}
	})
}
