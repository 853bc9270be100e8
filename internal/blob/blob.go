// Package blob is a place for backup files: a folder, or a prefix in an S3 bucket.
// It may import nothing else of Sluice.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
)

// ErrNotFound is wrapped by Get for a file that is not there.
var ErrNotFound = errors.New("no such file")

// Info describes one file.
type Info struct {
	Name string
	Size int64
}

// Store holds whole files. Names are relative, with slashes between their parts.
// It is safe for concurrent use.
type Store interface {
	// Put publishes a file atomically and durably: nobody ever sees part of it.
	Put(ctx context.Context, name string, data []byte) error
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List yields the files whose names start with prefix, in byte order.
	List(ctx context.Context, prefix string) iter.Seq2[Info, error]
	// Delete succeeds also if the file is not there.
	Delete(ctx context.Context, name string) error
	// String is the URL, for messages.
	String() string
}

// checkName refuses a name that could reach outside a Store.
func checkName(name string) error {
	if name == "." || !fs.ValidPath(name) {
		return fmt.Errorf("%q is not the name of a backup file", name)
	}
	return nil
}

// failure says what could not be done, and where. It keeps nil.
func failure(s Store, action, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s in %s: %w", action, name, s, err)
}
