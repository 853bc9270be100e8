package archive

import (
	"slices"
	"testing"
)

func TestABackupExpiresOnlyItsOwnFiles(t *testing.T) {
	for name, event := range map[string]func(*world){"in one epoch": (*world).write, "across a flush": (*world).flush} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			own := w.source
			for _, other := range []Source{{ClusterID: "c2", Tag: own.Tag, Run: "a"}, {ClusterID: own.ClusterID, Tag: "kept", Run: "b"}} {
				w.source = other
				w.backUp(2)
				w.must(w.snapshot(w.head()))
				w.must(Lease{Source: other, Ended: true}.Write(t.Context(), w.shelf))
			}
			others := w.shelf.names()

			w.source = own
			w.source.Run = "earlier"
			w.backUp(2)
			w.source = own
			r := w.backUp(2)
			event(w)
			r.record(2)
			w.must(w.snapshot(w.head()))
			r.record(2)
			before := w.now
			r.record(2)

			for _, snapshots := range []int{2, 0} {
				removal, err := PlanOwnExpiry(t.Context(), w.shelf, own, before.Wall(), w.now.Wall())
				w.must(err)
				w.must(removal.Run(t.Context()))
				if removal.Snapshots != snapshots {
					t.Errorf("removed %d snapshots, want %d", removal.Snapshots, snapshots)
				}
			}
			if lost := slices.DeleteFunc(others, func(name string) bool { return w.shelf.files[name] != nil }); len(lost) > 0 {
				t.Errorf("removed %v", lost)
			}
			if a, err := w.location().Verify(t.Context()); err != nil || len(a.BadFiles) > 0 {
				t.Errorf("verify found %v, %v", a.BadFiles, err)
			}
			for at := before; at <= w.now; at++ {
				if _, got, err := w.restore(new(at.Wall())); err != nil || !slices.Equal(got, w.at(at)) {
					t.Errorf("at %x: got %x, %v; want %x", at, got, err, w.at(at))
				}
			}
		})
	}
}
