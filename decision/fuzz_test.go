package decision

import (
	"bytes"
	"testing"

	"github.com/sluicedb/sluice/raftfsm"
)

// What decodes must encode to something that decodes the same.
func FuzzMessages(f *testing.F) {
	have := Frontier(raftfsm.Decided{Epoch: 1, Origin: 2, Seq: 3})
	f.Add((&Request{ID: ID{1, 2}, Term: 3, Have: have, Synced: true, Body: []byte("body")}).Append(nil))
	f.Add((&Answer{ID: ID{1, 2}, Term: 3, Refusal: "no", Result: Result{After: have, Wrote: true, Reply: []byte("reply")}}).Append(nil))
	f.Fuzz(func(t *testing.T, message []byte) {
		if request, err := ReadRequest(message); err == nil {
			if again, err := ReadRequest(request.Append(nil)); err != nil || !bytes.Equal(again.Append(nil), request.Append(nil)) {
				t.Fatalf("%+v comes back as %+v: %v", request, again, err)
			}
		}
		if answer, err := ReadAnswer(message); err == nil {
			if again, err := ReadAnswer(answer.Append(nil)); err != nil || !bytes.Equal(again.Append(nil), answer.Append(nil)) {
				t.Fatalf("%+v comes back as %+v: %v", answer, again, err)
			}
		}
	})
}
