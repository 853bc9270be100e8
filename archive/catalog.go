package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/agekey"
	"github.com/sluicedb/sluice/internal/blob"
)

// Progress hears how far one stage of a long job has come. A total of 0 is unknown.
type Progress func(stage string, done, total int64, inBytes bool)

// Location is a destination, as a command sees it.
type Location struct {
	Store    blob.Store
	Cluster  string   // if it is set, other clusters' files are ignored
	Progress Progress // may be nil
	// Identities decrypt the files that are encrypted. Only Rebuild and Verify need them.
	Identities agekey.Identities
}

// file is a line of a listing.
type file struct {
	name
	size int64
}

// base is a state that a restore can start from: a snapshot, or the empty epoch after a flush.
// The flush of an epoch that begins with data is among them too, but only marks a time, and has no chain.
type base struct {
	file
	header header
	parts  []file
}

// run is log files of one writer and epoch, with none missing between them.
type run struct {
	files       []file
	first, last header
}

func (r *run) tail() file { return r.files[len(r.files)-1] }

// fault is a file that is missing or cannot be used.
type fault struct {
	file  string
	what  damage
	until crdt.Time // the last moment that it may cost
}

func (f fault) Error() string { return f.file + " " + string(f.what) }

// catalog is what a destination held at one listing.
type catalog struct {
	Location
	files      []file // in the order of their names
	leases     []Lease
	bases      []*base
	runs       []*run
	unfinished [][]file // the parts of each snapshot that has no manifest
	faults     []fault
	chains     []*chain // oldest first
}

func (l Location) report(stage string, done, total int64, inBytes bool) {
	if l.Progress != nil {
		l.Progress(stage, done, total, inBytes)
	}
}

// list returns the files that are ours.
func (l Location) list(ctx context.Context) (files []file, err error) {
	probed := false
	for info, err := range l.Store.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		if n, ok := parseName(info.Name); ok && (l.Cluster == "" || l.Cluster == n.cluster) {
			files = append(files, file{n, info.Size})
			l.report("listing files", int64(len(files)), 0, false)
		} else if !ok && !probed && strings.HasSuffix(info.Name, extension) { // a later format may have other names
			probed = true
			if _, _, err := l.fetch(ctx, info.Name, false); errors.Is(err, ErrNewer) {
				return nil, err
			}
		}
	}
	return files, nil
}

// fetch reads a file's header, and its body if whole is set. If the file itself
// is to blame, the error is a fault. With ErrNoIdentity, the file is sound and its header is returned.
func (l Location) fetch(ctx context.Context, path string, whole bool) (h header, body []byte, err error) {
	if err := ctx.Err(); err != nil {
		return h, nil, err
	}
	r, err := l.Store.Get(ctx, path)
	if err == nil {
		defer func() { _ = r.Close() }() // it was only read
		var raw bytes.Buffer
		h, err = readHeader(r, &raw)
		switch {
		case err != nil:
		case h.Name != path:
			err = damage(fmt.Sprintf("is damaged: it holds the file %q", h.Name))
		case whole && len(h.EncryptedTo) > 0:
			body, err = readEncryptedBody(r, &raw, h, l.Identities)
		case whole:
			body, err = readBody(r, &raw)
		}
	}
	var what damage
	switch {
	case err == nil:
		return h, body, nil
	case errors.Is(err, blob.ErrNotFound):
		return h, nil, fault{file: path, what: errMissing}
	case errors.As(err, &what):
		return h, nil, fault{file: path, what: what}
	case errors.Is(err, ErrNoIdentity):
		return h, nil, err
	case errors.Is(err, ErrNewer):
		return h, nil, fmt.Errorf("%s %w", path, err)
	}
	return h, nil, fmt.Errorf("cannot read %s: %w", path, err)
}

// open lists the destination, and reads the headers of the bases and of the ends of each run.
func (l Location) open(ctx context.Context) (*catalog, error) {
	// The leases come first, so that the listing has every file that they tell of.
	leases, err := l.Leases(ctx)
	if err != nil {
		return nil, err
	}
	files, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	c := &catalog{Location: l, files: files, leases: leases}
	for rest := files; len(rest) > 0 && err == nil; {
		n := 1
		for n < len(rest) && follows(rest[n-1].name, rest[n].name) {
			n++
		}
		switch group := rest[:n:n]; group[0].kind {
		case logFile:
			err = c.addRun(ctx, group)
		case partFile:
			c.unfinished = append(c.unfinished, group)
		default:
			err = c.addBase(ctx, group[0], group[1:])
		}
		rest = rest[n:]
		l.report("reading headers", int64(len(files)-len(rest)), int64(len(files)), false)
	}
	if err != nil {
		return nil, err
	}
	c.link()
	c.findHoles()
	c.findLostEnds()
	return c, nil
}

// follows reports whether b goes on with the run or the snapshot of a.
func follows(a, b name) bool {
	if a.kind == logFile {
		return sameWriter(a, b) && b.seq == a.seq+1
	}
	return b.kind == partFile && a.kind != flushFile && sameWriter(a.sibling(partFile, 0), b)
}

func sameWriter(a, b name) bool {
	return a.kind == b.kind && a.cluster == b.cluster && a.epoch == b.epoch && a.writer == b.writer
}

// header reads one, and notes a fault in place of returning it.
func (c *catalog) header(ctx context.Context, f file) (h header, ok bool, err error) {
	h, _, err = c.fetch(ctx, f.String(), false)
	var bad fault
	if errors.As(err, &bad) {
		c.blame(bad.file, bad.what, f.end())
		return h, false, nil
	}
	return h, err == nil, err
}

func (c *catalog) blame(file string, what damage, until crdt.Time) {
	if i := slices.IndexFunc(c.faults, func(f fault) bool { return f.file == file }); i >= 0 {
		c.faults[i].until = max(c.faults[i].until, until)
	} else {
		c.faults = append(c.faults, fault{file, what, until})
	}
}

// addRun leaves out the files at either end whose headers are damaged.
func (c *catalog) addRun(ctx context.Context, files []file) (err error) {
	r := &run{files: files}
	var ok bool
	for len(r.files) > 0 {
		r.first, ok, err = c.header(ctx, r.files[0])
		if ok || err != nil {
			break
		}
		r.files = r.files[1:]
	}
	for r.last = r.first; len(r.files) > 1 && err == nil; r.files = r.files[:len(r.files)-1] {
		r.last, ok, err = c.header(ctx, r.tail())
		if ok {
			break
		}
		r.last = r.first
	}
	if len(r.files) > 0 {
		c.runs = append(c.runs, r)
	}
	return err
}

func (c *catalog) addBase(ctx context.Context, f file, parts []file) error {
	h, whole, err := c.header(ctx, f)
	if !whole {
		return err
	}
	b := &base{file: f, header: h}
	for seq := range min(h.Parts, len(parts)+maxNamed) {
		want := f.sibling(partFile, seq)
		if i := slices.IndexFunc(parts, func(p file) bool { return p.name == want }); i >= 0 {
			b.parts = append(b.parts, parts[i])
		} else {
			c.blame(want.String(), errMissing, f.time)
		}
	}
	if len(b.parts) == h.Parts {
		c.bases = append(c.bases, b)
	}
	return nil
}

// maxNamed bounds how many missing parts of one snapshot are named.
const maxNamed = 100
