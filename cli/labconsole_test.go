package cli

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/lab"
)

func TestTheLabsConsoleUnflushesAndLoadsFixtures(t *testing.T) {
	t.Parallel()
	l, err := lab.Open(t.Context(), lab.Options{Nodes: 3, Retention: time.Hour, LogLevel: "error", Logs: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	input, keyboard := io.Pipe()
	screen, output := io.Pipe()
	client := redis.NewClient(&redis.Options{Addr: l.Nodes()[2].Addr})
	flags := new(flag.FlagSet)
	flags.Bool("json", true, "")
	ctx, stop := context.WithCancel(t.Context())
	var console sync.WaitGroup
	console.Go(func() {
		Process{Stdin: input, Stdout: output}.steerLab(ctx, cli.NewContext(&cli.App{Writer: output}, flags, nil), l)
	})
	defer func() {
		stop()
		err := errors.Join(keyboard.Close(), screen.Close(), client.Close())
		console.Wait()
		if err := errors.Join(err, l.Close()); err != nil {
			t.Error(err)
		}
	}()

	// The counter goes up by one after each line.
	answers := json.NewDecoder(screen)
	for _, step := range []struct {
		line, refusal string
		count         int64
	}{
		{"unflush", "no flushed epoch is kept", 1},
		{"status", "", 2},
		{"SAVE Seed", "", 3},
		{"flush", "", 1},
		{"unflush", "", 5},
		{"load seed", `no fixture "seed"`, 6},
		{"load Seed", "", 3},
		{"load Seed", "", 3},
		{"save", "takes the name of a fixture", 4},
		{"flush Seed", "takes no more words", 5},
		{"unflush 1", "takes no more words", 6},
	} {
		printf(keyboard, "%s\n", step.line)
		var answer labAnswer
		if err := answers.Decode(&answer); err != nil || answer.OK != (step.refusal == "") || !strings.Contains(answer.Error, step.refusal) {
			t.Fatalf("%s: got %+v, %v", step.line, answer, err)
		}
		if count, err := client.Incr(ctx, "k").Result(); err != nil || count != step.count {
			t.Fatalf("after %s: got %d, %v; want %d", step.line, count, err, step.count)
		}
	}
}
