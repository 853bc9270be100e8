package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// CLI runs a command of the binary on n, with no questions, and decodes its JSON into result unless that is nil.
func (c *Cluster) CLI(ctx context.Context, n history.Node, result any, args ...string) error {
	return decode(ctx, args, c.CommandLine(n, args), result)
}

// Offline is CLI for a command that needs no node.
func (c *Processes) Offline(ctx context.Context, result any, args ...string) error {
	return decode(ctx, args, append([]string{c.Binary}, args...), result)
}

// decode runs words, which carry out the command args.
func decode(ctx context.Context, args, words []string, result any) error {
	out, err := output(ctx, "", append(words, "--yes", "--json"))
	if err != nil {
		return fmt.Errorf("sluice %s %s: %w", args[0], args[1], err)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(out, result)
}

// output runs a program to its end. An error has what the program printed to stderr.
func output(ctx context.Context, input string, words []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	cmd, stderr := exec.CommandContext(ctx, words[0], words[1:]...), new(bytes.Buffer)
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = environment(), strings.NewReader(input), stderr, childAttributes()
	cmd.WaitDelay = time.Second // a program that is killed may leave a child with its pipes
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLUICE_") })
}
