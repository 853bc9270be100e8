// Command faults runs five real nodes under faults, as processes or in the lab, records what their clients
// see, and checks that against the product's promises. It exits with 1 for a
// violation, and with 2 if it could not do its job. Of the product it may import
// node/admin only. See docs/faults.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/redis/go-redis/v9/logging"

	"github.com/sluicedb/sluice/integration/faults/internal/check"
	"github.com/sluicedb/sluice/integration/faults/internal/history"
	"github.com/sluicedb/sluice/integration/faults/internal/report"
)

func main() {
	logging.Disable()
	signal.Ignore(syscall.SIGPIPE) // a closed pipe must not skip the cleaning up
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	passed, err := test(ctx, parseOptions(os.Args[1:]))
	if ctx.Err() != nil {
		err = errors.New("interrupted, so there is no verdict")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(2)
	}
	if !passed {
		os.Exit(1)
	}
}

func test(ctx context.Context, o options) (passed bool, err error) {
	timeline := filepath.Join(o.out, "timeline.html")
	// An earlier run's verdict must not pass for this one's.
	if err := errors.Join(os.MkdirAll(o.out, 0o755), os.RemoveAll(timeline)); err != nil {
		return false, err
	}
	var h *history.History
	if o.recheck != "" {
		h, err = load(o.recheck)
	} else {
		h, err = run(ctx, &o)
		if h != nil {
			err = errors.Join(err, save(filepath.Join(o.out, "history.jsonl.gz"), h.Write))
		}
	}
	if err != nil {
		return false, err
	}
	if err := save(filepath.Join(o.out, "history.edn"), h.WriteEDN); err != nil {
		return false, err
	}
	var results []check.Result
	for _, checker := range o.checkers() {
		results = append(results, checker.Run(h))
	}
	fmt.Printf("\ntimeline: %s\n%s", timeline, report.Text(h, results))
	return report.Failures(results) == 0, save(timeline, func(w io.Writer) error { return report.Timeline(w, h, results) })
}

func load(path string) (*history.History, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	h, err := history.Read(file)
	return h, errors.Join(err, file.Close())
}

func save(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
