// Command mutants breaks the product in known ways, one at a time, and checks
// that a test rig notices each. The changes go through go's -overlay flag, so no
// source file is touched. It imports the standard library only.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	huntTimeout = 10 * time.Minute
	tableRow    = "%-51s %-14s %5s  %.160s\n"
)

func main() {
	only := flag.String("only", "", "run the mutants whose names contain this")
	seeds := flag.Int("seeds", 5000, "how many seeds a mutant must survive to be reported as surviving")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := huntAll(ctx, *only, *seeds)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func moduleRoot() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
}

func huntAll(ctx context.Context, only string, seeds int) (err error) {
	chosen := slices.DeleteFunc(slices.Clone(mutants), func(m mutant) bool { return !strings.Contains(m.name, only) })
	if len(chosen) == 0 {
		return fmt.Errorf("no mutant's name contains %q", only)
	}
	w := workshop{seeds: seeds}
	w.root, err = moduleRoot()
	if err != nil {
		return err
	}
	w.scratch, err = os.MkdirTemp("", "sluice-mutants-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(w.scratch)) }()

	fmt.Printf(tableRow, "MUTANT", "RIG", "SEED", "VIOLATION")
	for _, m := range chosen {
		caught, huntErr := w.hunt(ctx, m)
		if ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if huntErr != nil {
			caught, err = catch{"-", "NOT CAUGHT"}, errors.Join(err, fmt.Errorf("%s: %w", m.name, huntErr))
		}
		fmt.Printf(tableRow, m.name, m.rig, caught.seed, caught.violation)
	}
	if err == nil {
		fmt.Printf("\n%d of %[1]d caught\n", len(chosen))
	}
	return err
}

func (w workshop) hunt(ctx context.Context, m mutant) (catch, error) {
	overlay, err := m.overlay(w.root, w.scratch)
	if err != nil {
		return catch{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, huntTimeout)
	defer cancel()
	return m.rig.hunt(ctx, w, overlay)
}
