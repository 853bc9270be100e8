package archive

import (
	"context"
	"errors"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/node/admin"
)

// scrutiny is how much a check asks of an encrypted file.
type scrutiny int

const (
	contents  scrutiny = iota // it must decrypt, so its identity is needed
	checksums                 // without its identity, its checksums and its place in the log must be right
)

// Verify is Describe after reading every byte, so its BadFiles are complete. It
// fails if there are none and yet nothing can be restored.
func (l Location) Verify(ctx context.Context) (admin.Archive, error) { return l.verify(ctx, contents) }

// VerifyChecksums is Verify for someone who lacks the identities of the encrypted files.
func (l Location) VerifyChecksums(ctx context.Context) (admin.Archive, error) {
	return l.verify(ctx, checksums)
}

func (l Location) verify(ctx context.Context, depth scrutiny) (admin.Archive, error) {
	c, err := l.open(ctx)
	if err != nil {
		return admin.Archive{}, err
	}
	bad, err := c.check(ctx, c.files, depth)
	if err != nil {
		return admin.Archive{}, err
	}
	for _, f := range bad {
		c.blame(f.file, f.what, f.until)
	}
	if len(c.chains) == 0 && len(c.faults) == 0 {
		return admin.Archive{}, c.errNothing()
	}
	return c.describe(), nil
}

// check reads files whole, and returns what is wrong with them.
func (c *catalog) check(ctx context.Context, files []file, depth scrutiny) (faults []fault, err error) {
	var last content
	done, total := int64(0), totalSize(files)
	for f, err := range c.fetchAll(ctx, files) {
		if err == nil {
			err = f.check(last)
			last, last.body = f, nil
		} else if errors.Is(err, ErrNoIdentity) && depth == checksums {
			err = f.checkJoin(last)
			last = f
		}
		if bad := (fault{}); errors.As(err, &bad) {
			faults = append(faults, bad)
		} else if err != nil {
			return nil, err
		}
		done += f.size
		c.report("checking files", done, total, true)
	}
	return faults, nil
}

// check sees that a log file's frames lead from its first vector to its last, and that it joins the file before it.
func (f content) check(before content) error {
	vector := f.header.From.Clone()
	err := codec.EachRecord(f.body, func(record []byte) error {
		if f.kind != logFile {
			return nil
		}
		frame, err := crdt.DecodeFrame(record)
		if err != nil || frame.Epoch != f.epoch || frame.Time > f.latest || !frame.Ready(vector) {
			return codec.ErrMalformed
		}
		vector.Advance(frame.Last())
		return nil
	})
	if err != nil || f.kind == logFile && !slices.Equal(vector, f.header.Vector) {
		return fault{file: f.String(), what: errContent}
	}
	return f.checkJoin(before)
}

// checkJoin sees that a log file starts where the one before it ends. It needs only the headers.
func (f content) checkJoin(before content) error {
	if f.kind == logFile && follows(before.name, f.name) && !slices.Equal(before.header.Vector, f.header.From) {
		return fault{file: f.String(), what: errUnrelated}
	}
	return nil
}
