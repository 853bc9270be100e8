package archive

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
)

func TestOnlyAWriterThatKeepsUpWithHeavyWritesHurries(t *testing.T) {
	for _, c := range []struct {
		name      string
		level     byte
		age       time.Duration
		encrypted bool
		want      []bool // for a light file, a full one, what that left, and another light one
	}{
		{"keeping up", 2, -time.Hour, false, []bool{false, true, true, false}},
		{"encrypted", 2, -time.Hour, true, nil},
		{"behind", 2, time.Hour, false, make([]bool, 4)},
		{"for release 0.1", 1, -time.Hour, false, make([]bool, 4)},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.now, w.source.Level = crdt.TimeOf(time.Now().Add(-c.age)), func() byte { return c.level }
			if c.encrypted {
				w.newKey()
			}
			w.must(w.snapshot(w.head()))
			before, r := w.shelf.names(), w.follow(w.head())
			w.value = bytes.Repeat([]byte("value"), FileTarget/5/4)
			for _, writes := range []int{1, 5, 1} {
				for range writes {
					w.write()
				}
				r.catchUp()
			}
			w.expectNewestRestores()
			var got []bool
			for _, name := range w.shelf.names() {
				if _, body := w.split(name); !slices.Contains(before, name) && !c.encrypted {
					got = append(got, bytes.HasPrefix(body, []byte(s2Start)))
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("the log files were hurried as %v, not %v", got, c.want)
			}
		})
	}
}

func TestPublishClosedLeavesTheOpenFile(t *testing.T) {
	w := newWorld(t, 1)
	r := w.follow(w.head())
	w.value = make([]byte, FileTarget/2)
	for range 3 {
		w.write()
		r.step()
	}
	w.must(r.PublishClosed(t.Context()))
	if _, claimed := r.Claim(); len(w.shelf.files) != 1 || r.Size() < FileTarget/2 || r.Size() >= FileTarget || claimed {
		t.Errorf("it stored %q and kept %d bytes; it claims them: %v", w.shelf.names(), r.Size(), claimed)
	}
}

func TestAHurriedBodyThatIsCutOrChangedDoesNotDecode(t *testing.T) {
	whole := compress(nil, bytes.Repeat([]byte("body"), s2Block), true)
	changed := bytes.Clone(whole)
	changed[len(changed)/2]++
	for _, body := range [][]byte{whole[:len(whole)-1], changed} {
		if _, err := decompress(body); !errors.Is(err, errContent) {
			t.Errorf("got %v", err)
		}
	}
}
