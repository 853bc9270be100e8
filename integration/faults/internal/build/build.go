// Package build makes the binary under test, with a wall clock that can be set
// from outside. Go reads the clock without libc, so libfaketime cannot do that;
// an overlay on package time can, and leaves no hook in the product. It imports
// the standard library only.
package build

import (
	"bytes"
	"context"
	_ "embed" // for clockSource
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

// Binary is the program under test.
type Binary struct {
	Path   string
	NoSkew string // why its clock cannot be set; empty if it can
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
		return Binary{Path: path, NoSkew: "SLUICE_BIN was not built with a settable clock"}, err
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
	noSkew, err := files.addClock(ctx, dir)
	if err != nil {
		return Binary{}, err
	}
	text, err := json.Marshal(files)
	list := filepath.Join(dir, "overlay.json")
	if err = errors.Join(err, os.WriteFile(list, text, 0o600)); err != nil {
		return Binary{}, err
	}
	built := Binary{Path: filepath.Join(dir, "sluice"), NoSkew: noSkew}
	_, err = goTool(ctx, "build", "-buildvcs=false", "-pgo=off", "-overlay", list, "-o", built.Path, "github.com/sluicedb/sluice")
	return built, err
}

func (o overlay) addClock(ctx context.Context, dir string) (noSkew string, err error) {
	env, err := goTool(ctx, "env", "GOROOT", "GOMODCACHE")
	if err != nil {
		return "", err
	}
	root, modules, _ := strings.Cut(strings.TrimSpace(env), "\n")
	if strings.HasPrefix(root, modules+"/") {
		return "go allows no overlay on a toolchain that it downloaded itself", nil
	}
	source, err := os.ReadFile(filepath.Join(root, "src/time/time.go"))
	if err != nil {
		return "", err
	}
	const reading = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	patched := bytes.Replace(source, []byte(reading), []byte(reading+"\tsec += *skew\n"), 1)
	if len(patched) == len(source) {
		return "", errors.New("time.Now has changed in this version of Go; update the patch in integration/faults/internal/build")
	}
	for name, content := range map[string][]byte{"time.go": patched, "skew.go": clockSource} {
		path := filepath.Join(dir, name)
		o.Replace[filepath.Join(root, "src/time", name)] = path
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
