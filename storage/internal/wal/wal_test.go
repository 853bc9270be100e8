package wal

import (
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/sluicedb/sluice/internal/vfs"
)

const first = "log/00000000000000000000.log"

func write(l *Log, body string) error {
	var b Batch
	b.AddBytes(2, []byte(body))
	return l.Write(&b)
}

func bodies(t testing.TB, l *Log) (out []string) {
	for r := l.Reader(l.Start()); ; {
		record, ok, err := r.Next()
		if err != nil {
			t.Fatal(err)
		} else if !ok {
			return out
		}
		out = append(out, string(record.Body))
	}
}

// fullFS takes half of each write while full is set.
type fullFS struct {
	vfs.Memory
	full bool
}

type fullFile struct {
	vfs.File
	fs *fullFS
}

func (f *fullFS) Open(name string) (vfs.File, error) {
	file, err := f.Memory.Open(name)
	return fullFile{file, f}, err
}

func (f fullFile) WriteAt(p []byte, off int64) (int, error) {
	if f.fs.full {
		n, _ := f.File.WriteAt(p[:len(p)/2], off)
		return n, syscall.ENOSPC
	}
	return f.File.WriteAt(p, off)
}

func TestAFailedWriteIsTriedAgainInOrder(t *testing.T) {
	fs := new(fullFS)
	l := New(fs, "log", []byte("base"))
	for _, body := range []string{"a", "full", "full", "b"} {
		fs.full = body == "full"
		if errors.Is(write(l, body), syscall.ENOSPC) != fs.full {
			t.Fatalf("writing %s gave the wrong result", body)
		}
	}
	l, torn, err := Open(fs, "log", nil, 0)
	if err != nil || torn.TornBytes > 0 {
		t.Fatal(torn, err)
	}
	if got := bodies(t, l); !slices.Equal(got, []string{"base", "a", "full", "full", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestAReaderCrossesSegmentsAndNoticesTrimming(t *testing.T) {
	l := New(new(vfs.Memory), "log", []byte("one"))
	behind := l.Reader(0)
	if err := errors.Join(write(l, "a"), l.Roll([]byte("two")), write(l, "b")); err != nil {
		t.Fatal(err)
	}
	if got := bodies(t, l); !slices.Equal(got, []string{"one", "a", "two", "b"}) {
		t.Errorf("got %q", got)
	}
	if err := l.TrimOldest(); err != nil {
		t.Fatal(err)
	}
	if _, _, err := behind.Next(); !errors.Is(err, ErrTrimmed) {
		t.Errorf("got %v", err)
	}
}

// FuzzOpen checks that a log either is refused, or opens in a state that can be
// read, added to and opened again.
func FuzzOpen(f *testing.F) {
	fs := new(vfs.Memory)
	l := New(fs, "log", []byte("base"))
	file, _ := fs.Open(first)
	if err := errors.Join(write(l, "a record"), write(l, "another")); err != nil {
		f.Fatal(err)
	}
	sound := make([]byte, l.Written())
	_, _ = file.ReadAt(sound, 0)
	for cut := range len(sound) + 1 {
		f.Add(sound[:cut])
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		fs := new(vfs.Memory)
		file, _ := fs.Open(first)
		_, _ = file.WriteAt(content, 0)
		l, _, err := Open(fs, "log", []byte("base"), 0)
		if err != nil {
			if len(content) <= len(sound) && slices.Equal(content, sound[:len(content)]) {
				t.Fatalf("a log cut at byte %d was refused: %v", len(content), err)
			}
			return
		}
		if err := write(l, "more"); err != nil {
			t.Fatal(err)
		}
		again, torn, err := Open(fs, "log", nil, l.Written())
		if err != nil || torn.TornBytes > 0 || !slices.Equal(bodies(t, again), bodies(t, l)) {
			t.Fatalf("on opening again: %v, %v", torn, err)
		}
	})
}
