package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// catch is what a rig's checker said of a mutant.
type catch struct{ seed, violation string }

// rig tests a mutated build. Only a checker's verdict counts, and only if the
// real product passes the same test: a build error, a panic or a timeout is an error.
type rig interface {
	fmt.Stringer
	hunt(ctx context.Context, w workshop, overlay string) (catch, error)
}

var errSurvived = errors.New("it survived")

// workshop is where commands run.
type workshop struct {
	root, scratch string
	seeds         int
}

func (w workshop) run(ctx context.Context, env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env = w.root, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(name), strings.Join(args, " "), errors.Join(err, ctx.Err()), out)
	}
	return string(out), err
}

// build runs a go command that makes a binary, with the overlay if there is one.
// A binary of the real product is made only once.
func (w workshop) build(ctx context.Context, name, overlay string, args ...string) (string, error) {
	binary := filepath.Join(w.scratch, name)
	if overlay != "" {
		binary += "-mutant"
	} else if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	_, err := w.run(ctx, nil, "go", append([]string{args[0], "-o", binary, "-ldflags=-w", "-overlay=" + overlay}, args[1:]...)...)
	return binary, err
}

// simulator runs the seeds of one of the simulators until one fails.
type simulator struct{ pkg string }

func (simulator) String() string { return "simulator" }

var seedFailure = regexp.MustCompile(`(?m)sim_test.go:\d+: seed (\d+): (.*)$`)

func (s simulator) hunt(ctx context.Context, w workshop, overlay string) (catch, error) {
	out, err := s.run(ctx, w, overlay, "1", w.seeds)
	found := seedFailure.FindStringSubmatch(out)
	switch {
	case err == nil:
		return catch{}, errSurvived
	case found == nil || strings.HasPrefix(found[2], "panic"):
		return catch{}, err
	}
	if _, err := s.run(ctx, w, "", found[1], 1); err != nil {
		return catch{}, fmt.Errorf("the real product fails too: %w", err)
	}
	return catch{found[1], found[2]}, nil
}

func (s simulator) run(ctx context.Context, w workshop, overlay, first string, seeds int) (string, error) {
	binary, err := w.build(ctx, path.Base(s.pkg), overlay, "test", "-c", "-vet=off", s.pkg)
	if err != nil {
		return "", err
	}
	return w.run(ctx, nil, binary, "-test.run=TestSeeds$", "-first="+first, fmt.Sprint("-seeds=", seeds))
}

// goTest runs one test of one package, for a defect that the other rigs do not reach.
type goTest struct{ pkg, name string }

func (goTest) String() string { return "go test" }

var testFailure = regexp.MustCompile(`(?m)^ *--- FAIL: .*\n\s*\S+_test.go:\d+: (.*)$`)

func (u goTest) hunt(ctx context.Context, w workshop, overlay string) (catch, error) {
	out, err := u.run(ctx, w, overlay)
	found := testFailure.FindStringSubmatch(out)
	switch {
	case err == nil:
		return catch{}, errSurvived
	case found == nil:
		return catch{}, err
	}
	if _, err := u.run(ctx, w, ""); err != nil {
		return catch{}, fmt.Errorf("the real product fails too: %w", err)
	}
	return catch{"-", found[1]}, nil
}

func (u goTest) run(ctx context.Context, w workshop, overlay string) (string, error) {
	flags := "GOFLAGS=" + os.Getenv("GOFLAGS") + " -overlay=" + overlay // so that it reaches the binary that a test builds, too
	return w.run(ctx, []string{flags}, "go", "test", "-vet=off", "-count=1", "-run=^"+u.name+"$", u.pkg)
}

// faults runs the fault tests with one nemesis.
type faults struct{ nemesis string }

func (faults) String() string { return "fault tests" }

const faultSeed = "1"

var checkerFailure = regexp.MustCompile(`(?m)^FAIL +(flushes|epochs|locks|queues|swaps|ids|registers) .*\n\s*(.*)`)

func (f faults) hunt(ctx context.Context, w workshop, overlay string) (catch, error) {
	out, err := f.run(ctx, w, overlay)
	found := checkerFailure.FindStringSubmatch(out)
	switch {
	case err == nil:
		return catch{}, errSurvived
	case found == nil:
		return catch{}, err
	}
	if _, err := f.run(ctx, w, ""); err != nil {
		return catch{}, fmt.Errorf("the real product fails too: %w", err)
	}
	return catch{faultSeed, found[1] + ": " + found[2]}, nil
}

func (f faults) run(ctx context.Context, w workshop, overlay string) (string, error) {
	binary, err := w.build(ctx, "sluice", overlay, "build", "-pgo=off", ".")
	if err != nil {
		return "", err
	}
	return w.run(ctx, []string{"SLUICE_BIN=" + binary}, "go", "run", "./integration/faults",
		"--nemesis", f.nemesis, "--duration", "15s", "--seed", faultSeed, "--out", filepath.Join(w.scratch, "faults"))
}
