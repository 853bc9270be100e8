package simdisk

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/internal/kv"
	"github.com/sluicedb/sluice/internal/kv/kvtest"
)

func newDisk(seed uint64) *Disk { return New(rand.New(rand.NewPCG(seed, 0)), "d") }

func TestRowsContract(t *testing.T) {
	kvtest.Run(t, func(t *testing.T) kvtest.Place {
		d := newDisk(1)
		if err := errors.Join(d.Mkdir("/d/a"), d.Mkdir("/d/b"), d.SyncDir("/d")); err != nil {
			t.Fatal(err)
		}
		return kvtest.Place{Dir: "/d/a", Spare: "/d/b", Open: func(dir string) (kv.Store, error) {
			d.LosePower()
			return d.OpenRows(dir)
		}}
	})
}

func (d *Disk) put(text string, offset int64, sync bool) error {
	f, err := d.Open("/d/f")
	if err == nil {
		_, err = f.WriteAt([]byte(text), offset)
	}
	if err == nil && sync {
		err = f.Sync()
	}
	return err
}

func (d *Disk) content() string {
	if f := d.root.entries["d"].entries["f"]; f != nil {
		return strings.ReplaceAll(string(f.data), "\x00", "0")
	}
	return "missing"
}

func TestWhatEachFaultCanLeave(t *testing.T) {
	for _, c := range []struct {
		name  string
		fault func(*Disk) error
		want  []string
	}{
		{"an unsynced name", func(d *Disk) error {
			defer d.LosePower()
			return d.put("ab", 0, true)
		}, []string{"ab", "missing"}},
		{"an unsynced append", func(d *Disk) error {
			defer d.LosePower()
			return errors.Join(d.put("a", 0, true), d.SyncDir("/d"), d.put("bc", 1, false))
		}, []string{"a", "a0", "a00", "a0c", "ab", "ab0", "abc"}},
		{"an unsynced overwrite", func(d *Disk) error {
			defer d.LosePower()
			return errors.Join(d.put("ab", 0, true), d.SyncDir("/d"), d.put("xy", 0, false))
		}, []string{"ab", "ay", "xb", "xy"}},
		{"a halt in a write", func(d *Disk) error {
			d.HaltAfter(1)
			if !errors.Is(d.put("ab", 0, false), ErrHalted) || !errors.Is(d.RemoveAll("/d/f"), ErrHalted) {
				return errors.New("a call succeeded after the halt")
			}
			return nil
		}, []string{"", "a", "ab"}},
		{"an old image", func(d *Disk) error {
			err := d.put("a", 0, false)
			defer d.Restore(d.Image())
			return errors.Join(err, d.put("bc", 0, true))
		}, []string{"a"}},
	} {
		left := map[string]bool{}
		for seed := range uint64(3000) {
			d := newDisk(seed)
			if err := c.fault(d); err != nil {
				t.Fatalf("%s: %v", c.name, err)
			}
			left[d.content()] = true
		}
		if got := slices.Sorted(maps.Keys(left)); !slices.Equal(got, c.want) {
			t.Errorf("%s leaves %q, want %q", c.name, got, c.want)
		}
	}
}
