package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// URL is where n's clients connect, from inside the network.
func (c *Cluster) URL(n history.Node) string {
	at := c.Network.Place(n)
	return "redis://" + net.JoinHostPort(at.Host, strconv.Itoa(at.ClientPort))
}

// PasswordFile holds the password of every node.
func (c *Cluster) PasswordFile() string { return filepath.Join(c.Scratch, "password") }

// BackupRoot is the --backup-root of every node.
func (c *Cluster) BackupRoot() string { return filepath.Join(c.Scratch, "backups") }

// CLI runs a command of the binary on n, with no questions, and decodes its JSON into result unless that is nil.
func (c *Cluster) CLI(ctx context.Context, n history.Node, result any, args ...string) error {
	return c.run(ctx, c.Network.Place(n).Wrapper, result, append(args, "--url", c.URL(n), "--password-file", c.PasswordFile()))
}

// Offline is CLI for a command that needs no node.
func (c *Cluster) Offline(ctx context.Context, result any, args ...string) error {
	return c.run(ctx, nil, result, args)
}

func (c *Cluster) run(ctx context.Context, wrapper []string, result any, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	words := slices.Concat(wrapper, []string{c.Binary}, args, []string{"--yes", "--json"})
	cmd, stderr := exec.CommandContext(ctx, words[0], words[1:]...), new(bytes.Buffer)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = environment(), stderr, childAttributes()
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("sluice %s %s: %w: %s", args[0], args[1], err, bytes.TrimSpace(stderr.Bytes()))
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(out, result)
}
