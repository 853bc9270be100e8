package blob

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// A file is written under tempPrefix at the top of the folder, and then renamed.
	tempPrefix = ".sluice-tmp-"
	// staleAfter is how old a temporary file must be for its writer to count as dead.
	staleAfter = 10 * time.Minute
)

// folder opens its path afresh for each call, so that it holds nothing, and
// follows a disk that is mounted again.
type folder struct {
	path    string
	root    string // empty unless confined
	within  string // the way from root to path
	sweptAt atomic.Int64
}

func openFolder(u *url.URL, opts Options) (Store, error) {
	if u.Host != "" && u.Host != "localhost" || !filepath.IsAbs(u.Path) || u.RawQuery != "" || u.ForceQuery {
		return nil, errors.New("a folder's URL is file:// and then an absolute path, as in file:///var/backups/sluice")
	}
	f := &folder{path: filepath.Clean(u.Path)}
	if !opts.Confined {
		return f, nil
	}
	if opts.Root == "" {
		return nil, errors.New("this node writes no file backups; start it with --backup-root DIR and name a folder under that, or use s3://")
	}
	root, err := filepath.Abs(opts.Root)
	if err != nil {
		return nil, fmt.Errorf("--backup-root: %w", err)
	}
	// This finds the way and words the refusal. It is os.Root that holds when links change later.
	f.root, f.path = root, resolve(f.path)
	f.within, err = filepath.Rel(resolve(root), f.path)
	if err != nil || !filepath.IsLocal(f.within) {
		return nil, fmt.Errorf("%q is outside this node's --backup-root; name a folder under %s", u.Path, root)
	}
	return f, nil
}

// resolve follows the links in as much of an absolute path as exists.
func resolve(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(resolve(parent), filepath.Base(name))
	}
	return name
}

func (f *folder) String() string { return (&url.URL{Scheme: "file", Path: f.path}).String() }

// open returns the folder itself, and makes it first if create is set.
func (f *folder) open(create bool) (*os.Root, error) {
	above, within := f.root, f.within
	if above == "" {
		dir, err := os.OpenRoot(f.path)
		if !create || !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
		above, within = "/", strings.TrimPrefix(resolve(f.path), "/")
	}
	root, err := os.OpenRoot(above)
	if err != nil {
		return nil, err
	}
	defer release(root)
	if create {
		if err := makeDir(root, within); err != nil {
			return nil, err
		}
	}
	return root.OpenRoot(within)
}

func (f *folder) Put(ctx context.Context, name string, data []byte) error {
	return f.in(ctx, "write", name, func(dir *os.Root) error {
		f.sweep(dir)
		temp := tempPrefix + rand.Text()
		err := writeSynced(dir, temp, data)
		if err == nil {
			err = rename(dir, temp, name)
		}
		if err != nil {
			_ = dir.Remove(temp) // or else a sweep will
		}
		return err
	})
}

func (f *folder) Get(ctx context.Context, name string) (file io.ReadCloser, err error) {
	err = f.in(ctx, "read", name, func(dir *os.Root) error {
		if info, err := dir.Stat(name); err == nil && !info.Mode().IsRegular() {
			return fs.ErrNotExist // opening a pipe would never return
		}
		file, err = dir.Open(name)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = failure(f, "read", name, ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f *folder) Delete(ctx context.Context, name string) error {
	err := f.in(ctx, "delete", name, func(dir *os.Root) error {
		f.sweep(dir)
		err := dir.Remove(name)
		for parent := path.Dir(name); parent != "." && removeEmpty(dir, parent); {
			parent = path.Dir(parent)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// in runs one action on one file.
func (f *folder) in(ctx context.Context, action, name string, run func(*os.Root) error) error {
	if err := errors.Join(ctx.Err(), checkName(name)); err != nil {
		return err
	}
	dir, err := f.open(action == "write")
	if err == nil {
		defer release(dir)
		err = run(dir)
	}
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err // its path may be a temporary one, which differs each time
	}
	return failure(f, action, name, err)
}

// sweep now and then removes what writers left when they died.
func (f *folder) sweep(dir *os.Root) {
	if time.Since(time.Unix(f.sweptAt.Load(), 0)) < staleAfter {
		return
	}
	f.sweptAt.Store(time.Now().Unix())
	entries, _ := fs.ReadDir(dir.FS(), ".") // a failure leaves them for the next time
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		if info, err := dir.Lstat(entry.Name()); err == nil && time.Since(info.ModTime()) > staleAfter {
			_ = dir.Remove(entry.Name())
		}
	}
}
