// Package build makes the binary under test, with a wall clock that can be set and a
// disk that can be made to fail from outside. Go calls the system without libc, so no
// preloaded library can do that. An overlay on the packages time and os can, and leaves
// no hook in the product. It imports the standard library only.
package build

import (
	"bytes"
	"context"
	_ "embed" // for the patches
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// ClockVariable names the file from which a process reads its clock's offset.
const ClockVariable = "FAULTS_CLOCK_FILE"

//go:embed clock.go.txt
var clockSource []byte

//go:embed disk.go.txt
var diskSource []byte

// patches add to the standard library. Each puts its code after a text that occurs once in its file.
var patches = []struct{ file, after, code string }{
	{"time/time.go", "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n", "sec += *skew\n"},
	{"os/file_posix.go", "func (f *File) write(b []byte) (n int, err error) {\n", "if f.failing() { return 0, syscall.EIO }\n"},
	{"os/file_posix.go", "func (f *File) pwrite(b []byte, off int64) (n int, err error) {\n", "if f.failing() { return 0, syscall.EIO }\n"},
	{"os/file_posix.go", "func (f *File) Sync() error {\n", "if f != nil { return f.wrapErr(\"sync\", f.faultySync()) }\n"},
}

// Binary is the program under test.
type Binary struct {
	Path      string
	Unpatched string // why its clock and disk cannot be reached; empty if they can
}

// overlay is the file that go build -overlay reads.
type overlay struct{ Replace map[string]string }

// Sluice returns $SLUICE_BIN, or else builds into dir. extra, if not empty, is
// an overlay file to build with.
func Sluice(ctx context.Context, dir, extra string) (Binary, error) {
	if given := os.Getenv("SLUICE_BIN"); given != "" {
		if extra != "" {
			return Binary{}, errors.New("--overlay needs a build, so unset SLUICE_BIN")
		}
		path, err := filepath.Abs(given)
		return Binary{Path: path, Unpatched: "SLUICE_BIN was not built for them"}, err
	}
	files := overlay{Replace: map[string]string{}}
	if extra != "" {
		text, err := os.ReadFile(extra)
		if err == nil {
			err = json.Unmarshal(text, &files)
		}
		if err != nil {
			return Binary{}, fmt.Errorf("--overlay: %w", err)
		}
	}
	unpatched, err := files.addPatches(ctx, dir)
	if err != nil {
		return Binary{}, err
	}
	text, err := json.Marshal(files)
	list := filepath.Join(dir, "overlay.json")
	err = errors.Join(err, os.WriteFile(list, text, 0o600))
	if err != nil {
		return Binary{}, err
	}
	built := Binary{Path: filepath.Join(dir, "sluice"), Unpatched: unpatched}
	_, err = goTool(ctx, "build", "-buildvcs=false", "-pgo=off", "-overlay", list, "-o", built.Path, "github.com/sluicedb/sluice")
	return built, err
}

func (o overlay) addPatches(ctx context.Context, dir string) (unpatched string, err error) {
	env, err := goTool(ctx, "env", "GOROOT", "GOMODCACHE")
	if err != nil {
		return "", err
	}
	root, modules, _ := strings.Cut(strings.TrimSpace(env), "\n")
	if strings.HasPrefix(root, modules+"/") {
		return "go allows no overlay on a toolchain that it downloaded itself", nil
	}
	sources := map[string][]byte{"time/skew.go": clockSource, "os/faulty.go": diskSource}
	for _, patch := range patches {
		if sources[patch.file] == nil {
			sources[patch.file], err = os.ReadFile(filepath.Join(root, "src", patch.file))
			if err != nil {
				return "", err
			}
		}
		if bytes.Count(sources[patch.file], []byte(patch.after)) != 1 {
			return "", fmt.Errorf("%s has changed in this version of Go; update the patch in integration/faults/internal/build", patch.file)
		}
		sources[patch.file] = bytes.Replace(sources[patch.file], []byte(patch.after), []byte(patch.after+patch.code), 1)
	}
	for name, content := range sources {
		path := filepath.Join(dir, filepath.Base(name))
		o.Replace[filepath.Join(root, "src", name)] = path
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return "", err
		}
	}
	return "", nil
}

func goTool(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return string(out), nil
}

// SetClock writes an offset, in whole seconds, to a clock file.
func SetClock(path string, offset time.Duration) error {
	// No truncation: the file is mapped, and a reader would fault.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(file, binary.NativeEndian, int64(offset/time.Second)), file.Close())
}
