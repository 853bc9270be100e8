package archive

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/replication"
)

// backUp takes a snapshot, and then stores one log file for each of some writes.
func (w *world) backUp(writes int) *reader {
	w.write()
	w.must(w.snapshot(w.head()))
	r := w.follow(w.head())
	r.record(writes)
	return r
}

func (r *reader) record(writes int) {
	for range writes {
		r.w.write()
		r.catchUp()
	}
}

func (w *world) describe() admin.Archive {
	a, err := Describe(w.t.Context(), w.shelf)
	w.must(err)
	return a
}

func expectError(t *testing.T, err error, texts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		t.Fatalf("got %v, want an error with %q", err, texts)
	}
}

func TestAnIdleClusterWritesOneMarkAndNoMore(t *testing.T) {
	w := newWorld(t, 1)
	r := w.backUp(0)
	for _, event := range []func(){func() {}, w.write, w.flush} {
		event()
		for range 10 {
			r.step()
			if r.Pending() {
				w.must(r.Publish(t.Context()))
			}
		}
		if to := crdt.TimeOf(*w.describe().RestorableTo); to != w.now-2*8 && to != w.now-2*9 {
			t.Fatalf("the range ends %d before now, which is not at the first mark", w.now-to)
		}
	}
}

func TestWriterRefusesAHole(t *testing.T) {
	w := newWorld(t, 1)
	r := w.backUp(0)
	for range 5 {
		w.write()
	}
	last := w.epochs[0][5]
	last.Deps = w.head().Vector
	r.Add(replication.FeedEvent{Kind: replication.FeedFrames, Frames: codec.AppendBytes(nil, last.Append(nil))})
	r.Add(replication.FeedEvent{Kind: replication.FeedMark, Time: w.tick()})
	expectError(t, r.Publish(t.Context()), "left out frames")
	if a := w.describe(); a.LogFiles > 0 {
		t.Fatalf("stored %+v", a)
	}
}

func TestEachBadFileIsNamed(t *testing.T) {
	w := newWorld(t, 1)
	r := w.backUp(3)
	w.write()
	beforeFlush := w.now.Wall()
	w.flush()
	r.record(3)
	names := w.shelf.names()
	for _, path := range names {
		sound := w.shelf.files[path]
		flipped := func(i int) []byte { b := bytes.Clone(sound); b[i] ^= 0x10; return b }
		other := w.shelf.files[names[(slices.Index(names, path)+1)%len(names)]]
		n, _ := parseName(path)
		for i, bad := range [][]byte{nil, {}, sound[:20], sound[:len(sound)-1], append(bytes.Clone(sound), 0), flipped(0), flipped(11), flipped(30), flipped(len(sound) - 9), other} {
			w.shelf.files[path] = bad
			if bad == nil && n.epoch == 1 && n.seq == 2 {
				continue // nothing tells of the very last file
			} else if bad == nil {
				delete(w.shelf.files, path)
			}
			a, err := w.location().Verify(t.Context())
			// An old snapshot with no manifest is just what an interrupted expiry leaves.
			if a.Unfinished == 0 && !slices.ContainsFunc(a.BadFiles, func(f admin.BadFile) bool { return f.Name == path }) {
				t.Errorf("damage %d to %s: verify found %v, %v", i, path, a.BadFiles, err)
			}
			at := &beforeFlush
			if n.epoch == 1 {
				at = nil
			}
			if _, _, err := w.restore(at); !strings.Contains(fmt.Sprint(err), path) {
				t.Errorf("damage %d to %s: restore gave %v", i, path, err)
			}
		}
		w.shelf.files[path] = sound
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, path := range []string{"", "v3/other.sluice"} {
		w := newWorld(t, 1)
		w.backUp(1)
		if path == "" {
			path = w.shelf.names()[0]
		}
		w.shelf.files[path] = []byte(magic + "\x03 and so on")
		if _, err := w.location().PlanExpiry(t.Context(), time.Now(), time.Now()); !errors.Is(err, ErrNewer) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestDescribeReadsFewFiles(t *testing.T) {
	w := newWorld(t, 1)
	w.backUp(200)
	if a := w.describe(); a.LogFiles != 200 || w.shelf.gets != 3 {
		t.Fatalf("read %d files of %d", w.shelf.gets, a.Files)
	}
}

func TestClustersAreNeverChained(t *testing.T) {
	w := newWorld(t, 1)
	w.backUp(2)
	first, moment := w.head(), w.now.Wall()
	w.source.ClusterID = "c2" // with the same data, as after a recovery
	w.follow(first).record(1)
	_, _, err := w.restore(nil)
	expectError(t, err, "c2/log/", "--time "+FormatTime(moment))

	w.must(w.snapshot(first))
	_, _, err = w.restore(&moment)
	expectError(t, err, "--cluster")
	if p, got, err := w.restore(nil); err != nil || p.ClusterID != "c2" || len(got) != 4 {
		t.Fatalf("got %x, %v", got, err)
	}
	w.expire(w.now + 1)
}

func TestAFlushComesAfterEveryWriteThatItDeleted(t *testing.T) {
	w := newWorld(t, 1)
	r := w.backUp(1)
	w.write()
	w.flush()
	w.flushes[0] -= 3 // by a clock that is behind the writer's
	r.catchUp()
	if _, got, err := w.restore(w.describe().Flushes[0].Before); err != nil || len(got) != 3 {
		t.Fatalf("got %x, %v", got, err)
	}
}

func TestExpiry(t *testing.T) {
	w := newWorld(t, 1)
	unfinished := func() {
		puts := 0
		w.shelf.fail = func() bool { puts++; return puts > 2 }
		expectError(t, w.snapshot(w.head()), "outage")
		w.shelf.fail = nil
	}
	r := w.backUp(3)
	unfinished()
	w.must(w.snapshot(w.head()))
	r.record(2)
	kept := w.shelf.names()[len(w.shelf.files)-1]
	unfinished()

	sound := w.shelf.files[kept]
	w.shelf.files[kept] = sound[:len(sound)-1]
	_, err := w.location().PlanExpiry(t.Context(), (w.now + 1).Wall(), w.now.Wall())
	expectError(t, err, "nothing was removed", kept)
	w.shelf.files[kept] = sound

	w.expire(w.now + 1)
	if a := w.describe(); len(a.Snapshots) != 1 || a.LogFiles != 2 || a.Unfinished != 1 {
		t.Fatalf("left %+v", a)
	}
	w.now = crdt.TimeOf(w.now.Wall().Add(abandonedAfter + time.Second))
	w.expire(w.now)
	if a := w.describe(); a.Files != 4 {
		t.Fatalf("left %+v", a)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(encodeFile(header{Name: "n", Vector: crdt.Vector{{Origin: 1, Seq: 2}}}, bytes.Repeat([]byte("\x04body"), 50)))
	f.Add(compress(nil, []byte("body"), true))
	f.Add([]byte{})
	f.Add([]byte(name{cluster: "c", time: 5}.String()))
	f.Fuzz(func(t *testing.T, data []byte) {
		decode := func(file []byte) (c content, err error) {
			var raw bytes.Buffer
			r := bytes.NewReader(file)
			c.header, err = readHeader(r, &raw)
			if err == nil {
				c.body, err = readBody(r, &raw)
			}
			_ = c.check(content{})
			return c, err
		}
		parseName(string(data))
		_, _ = decode(data)
		// With sound checksums, so that the input reaches what lies behind them.
		file := encodeFile(header{}, nil)
		_, _ = decode(appendChecksum(append(bytes.Clone(file[:len(file)-checksumSize]), data...)))
		for _, h := range []header{{}, {hurried: true, Source: Source{Level: func() byte { return hurriedVersion }}}} {
			if c, err := decode(encodeFile(h, data)); err != nil || !bytes.Equal(c.body, data) {
				t.Fatalf("a body came back as %q, %v", c.body, err)
			}
		}
	})
}
