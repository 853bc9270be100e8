package node

import "testing"

func TestAVersionNamesItsTagOrItsCommit(t *testing.T) {
	for recorded, want := range map[string]string{
		"":                                   release,
		"(devel)":                            release,
		"v0.3.1":                             "0.3.1",
		"v0.3.1-rc.1":                        "0.3.1-rc.1",
		"v0.3.1+dirty":                       "0.3.1+dirty",
		"v0.0.0-20270101020729-1a2b3c4d5e6f": release + "+1a2b3c4",
		"v0.1.1-0.20270101020729-1a2b3c4d5e6f+dirty": release + "+1a2b3c4.dirty",
	} {
		if got := versionOf(recorded); got != want {
			t.Errorf("%q gives %q, want %q", recorded, got, want)
		}
	}
}
