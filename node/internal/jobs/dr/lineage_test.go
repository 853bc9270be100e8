package dr

import (
	"strings"
	"testing"
)

func TestCheckLineage(t *testing.T) {
	copyOfA := []copiedAs{{Source: "a", SourceEpoch: 2, Epoch: 5}}
	a, b := lineage{IDs: []string{"a"}, Epoch: 2}, lineage{IDs: []string{"b"}, Epoch: 5, Copies: copyOfA}
	for name, c := range map[string]struct {
		ours, theirs lineage
		refusal      string
	}{
		"the source copied us":  {a, b, ""},
		"we copied the source":  {b, a, ""},
		"we were recovered":     {lineage{IDs: []string{"a2", "a"}, Epoch: 2}, b, ""},
		"an older copy as well": {a, lineage{IDs: b.IDs, Epoch: 5, Copies: append([]copiedAs{{Source: "a", SourceEpoch: 1, Epoch: 3}}, copyOfA...)}, ""},
		"we were flushed":       {lineage{IDs: a.IDs, Epoch: 3}, b, "this cluster has been flushed"},
		"it was flushed":        {a, lineage{IDs: b.IDs, Epoch: 6, Copies: copyOfA}, "the source has been flushed"},
		"it was unflushed":      {a, lineage{IDs: b.IDs, Epoch: 6, Merged: 1, Copies: copyOfA}, ""},
		"it copied another":     {lineage{IDs: []string{"c"}, Epoch: 2}, b, "neither cluster has a record"},
	} {
		err := checkLineage(c.ours, c.theirs)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}
