package blob

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
)

func (f *folder) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		dir, err := f.open(false)
		if err == nil {
			defer release(dir)
			_, err = walk(ctx, dir, "", prefix, yield)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			yield(Info{}, failure(f, "list", "the files", err))
		}
	}
}

// walk yields the files below parent, which is empty or ends in a slash. What is deleted meanwhile is left out.
func walk(ctx context.Context, dir *os.Root, parent, prefix string, yield func(Info, error) bool) (more bool, err error) {
	entries, err := fs.ReadDir(dir.FS(), path.Clean(parent))
	if err != nil {
		return true, err
	}
	var names []string
	for _, entry := range entries {
		switch name := parent + entry.Name(); {
		case entry.IsDir() && (strings.HasPrefix(name+"/", prefix) || strings.HasPrefix(prefix, name+"/")):
			names = append(names, name+"/") // the slash counts in the order
		case !entry.IsDir() && strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, tempPrefix):
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		var info fs.FileInfo
		more = true
		if strings.HasSuffix(name, "/") {
			more, err = walk(ctx, dir, name, prefix, yield)
		} else {
			info, err = dir.Lstat(name)
			if err == nil && info.Mode().IsRegular() {
				more = yield(Info{Name: name, Size: info.Size()}, nil)
			}
		}
		if !more || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	return true, nil
}

func writeSynced(dir *os.Root, name string, data []byte) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// rename is durable. It tries again if a Delete removes the empty parent that it has just made.
func rename(dir *os.Root, from, to string) (err error) {
	for range 8 {
		err = makeDir(dir, path.Dir(to))
		if err == nil {
			err = dir.Rename(from, to)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if linkErr := new(os.LinkError); errors.As(err, &linkErr) {
		return linkErr.Err
	} else if err != nil {
		return err
	}
	return syncDir(dir, path.Dir(to))
}

// makeDir is MkdirAll that survives a power loss.
func makeDir(dir *os.Root, name string) error {
	if _, err := dir.Stat(name); name == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(dir, path.Dir(name)); err != nil {
		return err
	}
	if err := dir.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(dir, path.Dir(name))
}

func syncDir(dir *os.Root, name string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer release(file)
	return file.Sync()
}

// removeEmpty reports whether name was a folder with nothing in it.
func removeEmpty(dir *os.Root, name string) bool {
	info, err := dir.Lstat(name)
	return err == nil && info.IsDir() && dir.Remove(name) == nil
}

// release closes something that was only read.
func release(c io.Closer) { _ = c.Close() }
