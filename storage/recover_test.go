package storage

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/kv"
)

func (f *fixture) files(pattern string) []string {
	f.t.Helper()
	names, err := filepath.Glob(filepath.Join(f.DB().dir, pattern))
	f.check(err)
	if len(names) == 0 {
		f.t.Fatalf("no file matches %s", pattern)
	}
	return names
}

func (f *fixture) rewrite(name string, change func([]byte) []byte) {
	f.t.Helper()
	b, err := os.ReadFile(name)
	f.check(err)
	f.check(os.WriteFile(name, change(b), 0o600))
}

func (f *fixture) expectRefusal(mentions ...string) {
	f.t.Helper()
	err := f.open()
	for _, want := range mentions {
		if err == nil || !strings.Contains(err.Error(), want) {
			f.t.Fatalf("got %v, want an error that mentions %q", err, want)
		}
	}
}

func TestTornTailIsDroppedWithALogLine(t *testing.T) {
	for name, tear := range map[string]func([]byte) []byte{
		"cut":     func(b []byte) []byte { return b[:len(b)-3] },
		"garbled": func(b []byte) []byte { b[len(b)-1]++; return b },
		"zeroed":  func(b []byte) []byte { return append(b[:len(b)-10], make([]byte, 4096)...) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, true, 1<<30)
			f.set("kept", "1")
			f.set("torn", "2")
			f.kill()
			f.rewrite(f.files("log/*.log")[0], tear)
			f.check(f.open())
			f.expect("torn", "")
			f.set("later", "3")
			f.restart()
			f.expect("kept", "1")
			f.expect("later", "3")
			if strings.Count(f.logged.String(), "torn write") != 1 {
				t.Errorf("logged: %s", f.logged)
			}
		})
	}
}

func TestAnyChangedByteBeforeTheTailStopsTheStart(t *testing.T) {
	f := start(t, true, 1<<30)
	f.setMany(2)
	f.check(f.Close())
	name := f.files("log/*.log")[0]
	const closedRecord = 13
	for i := range int(f.DB().log.Written()) - closedRecord {
		flip := func(b []byte) []byte { b[i] ^= 0x10; return b }
		f.rewrite(name, flip)
		f.expectRefusal(name)
		f.rewrite(name, flip)
	}
	f.check(f.open())
	f.expect("key1", "value")
}

func TestLostOrDamagedFilesStopTheStart(t *testing.T) {
	for name, harm := range map[string]func(*fixture) (mention string){
		"rows gone": func(f *fixture) string { f.check(os.RemoveAll(f.DB().path("rows"))); return "files are missing" },
		"log gone":  func(f *fixture) string { f.check(os.RemoveAll(f.DB().path("log"))); return f.DB().path("log") },
		"a segment gone": func(f *fixture) string {
			f.check(os.Remove(f.files("log/*.log")[1]))
			return f.files("log/*.log")[0]
		},
		"the last segment gone": func(f *fixture) string {
			segments := f.files("log/*.log")
			f.check(os.Remove(segments[len(segments)-1]))
			return f.DB().path("log")
		},
		"the epoch gone": func(f *fixture) string { f.check(os.RemoveAll(f.DB().dir)); return f.DB().dir },
		"data gone":      func(f *fixture) string { f.check(os.RemoveAll(dataDir(f.opts.Dir))); return f.DB().dir },
		"a table changed": func(f *fixture) string {
			f.rewrite(f.files("rows/*.sst")[0], func(b []byte) []byte { b[len(b)/3]++; return b })
			return f.DB().path("rows")
		},
		"a table gone": func(f *fixture) string { f.check(os.Remove(f.files("rows/*.sst")[0])); return f.DB().path("rows") },
		"a newer log": func(f *fixture) string {
			f.rewrite(f.files("log/*.log")[0], func(b []byte) []byte { b[len("SLUICELOG")]++; return b })
			return "run a newer Sluice"
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, true, 1<<30)
			for round := range 4 {
				f.setMany(3000)
				if round == 0 {
					f.checkpoint()
					f.DB().Retain(nil)
				}
				f.check(f.Tidy())
			}
			f.check(f.Close())
			f.expectRefusal(harm(f))
		})
	}
}

// A row that vanishes with every checksum intact would read as a delete.
func TestALostRowIsNoticed(t *testing.T) {
	f := start(t, true, 1<<30)
	f.setMany(100)
	f.checkpoint()
	f.check(f.Close())
	store, err := f.opts.World.OpenRows(f.DB().path("rows"))
	f.check(err)
	it := store.Iterate()
	it.Seek([]byte("k"))
	row, _, err := it.Next()
	f.check(errors.Join(err, store.Write([]kv.Op{{Key: append([]byte{}, row...)}})))
	it.Close()
	f.check(errors.Join(store.Sync(), store.Close()))
	f.expectRefusal("lost or stale")
}

func TestDamageWhileRunningFailsReadsAndStopsTransfers(t *testing.T) {
	f := start(t, true, 16<<10)
	f.setMany(2000)
	f.checkpoint()
	f.restart()
	table, err := os.OpenFile(f.files("rows/*.sst")[0], os.O_RDWR, 0)
	f.check(err)
	b, err := os.ReadFile(table.Name())
	f.check(err)
	_, err = table.WriteAt([]byte(strings.ReplaceAll(string(b), "value", "valuE")), 0)
	f.check(errors.Join(err, table.Close()))

	_, _, err = f.session.Scan(key(crdt.MVReg, "").Space, 1<<47, 1000)
	if err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a read gave %v", err)
	}
	f.session.Unlock()
	if _, err := f.DB().Export(nil); err == nil || f.DB().Stats().Damage == nil {
		t.Errorf("a transfer was served after damage")
	}
}

func TestDirectoryIsCheckedAndLocked(t *testing.T) {
	refuses := func(dir, mention string) {
		t.Helper()
		if _, err := Open(Options{Dir: dir, CacheSize: 1 << 20}); err == nil || !strings.Contains(err.Error(), mention) || !strings.Contains(err.Error(), dir) {
			t.Errorf("got %v, want an error that mentions %q", err, mention)
		}
	}
	for file, mention := range map[string]string{"FORMAT": "newer", "append.0.jylis": "Jylis"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, file), []byte("sluice-data 99\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		refuses(dir, mention)
	}
	dir := t.TempDir()
	s, err := Open(Options{Dir: dir, CacheSize: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	refuses(dir, "locked")
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
}
