package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/node/lab"
)

type labResult struct {
	URLs       []string `json:"urls"`
	StatusURLs []string `json:"status_urls"`
	BackupRoot string   `json:"backup_root"`
}

func (p Process) labCommand() *cli.Command {
	options := lab.Options{Nodes: 3, Sites: 1, Port: node.DefaultConfig().Port, Pages: true, LogLevel: "error", Logs: p.Stderr}
	var backupRoot string
	settings := []setting{
		{"nodes", "n", number(&options.Nodes, 1, lab.MaxNodes), "number of nodes, `N`"},
		{"sites", "", number(&options.Sites, 1, lab.MaxNodes), "number of sites to which the nodes are dealt in turn, `N`"},
		{"port", "p", number(&options.Port, 0, math.MaxUint16-lab.MaxNodes), "client `PORT` of the first node, which the others follow; 0 picks free ones"},
		{"dir", "", text(&options.Dir), "`DIR` that keeps the data from one run to the next; without it the nodes are memory-only"},
		{"flush-retention", "", flushRetention(&options.Retention), "`TIME` for which a flushed epoch is kept, so that unflush can bring it back"},
		{"backup-root", "", localPath(&backupRoot), "the only `DIR` under which folder backups are written; by default backups in --dir, or a new temporary folder"},
		{"log-level", "L", logLevel(&options.LogLevel), "`LEVEL`: error, warn, info or debug"},
	}
	var flags []cli.Flag
	for _, s := range settings {
		flags = append(flags, s.flag("", false))
	}
	return &cli.Command{
		Name:  "lab",
		Usage: "run a local cluster with resets allowed",
		Description: "It listens on loopback, prints its URLs when it is ready, and runs until SIGINT or SIGTERM.\n" +
			"Meanwhile it reads these commands from standard input:\n\n" + labHelp,
		Flags: append(flags, jsonFlag()),
		Action: func(c *cli.Context) error {
			for _, s := range settings {
				if err := s.fromFlag(c); err != nil {
					return err
				}
			}
			return p.runLab(c, options, backupRoot)
		},
	}
}

func (p Process) runLab(c *cli.Context, options lab.Options, backupRoot string) (err error) {
	if held := lab.NodesIn(options.Dir); held > options.Nodes {
		return usagef(c, "%s holds a lab of %d nodes; pass --nodes %d, or use another --dir", options.Dir, held, held)
	}
	if backupRoot == "" && options.Dir != "" {
		backupRoot = filepath.Join(options.Dir, "backups")
	}
	if backupRoot == "" {
		backupRoot, err = os.MkdirTemp("", "sluice-lab-backups-")
		if err != nil {
			return fmt.Errorf("cannot make a folder for backups: %w; name one with --backup-root", err)
		}
		defer func() { _ = os.Remove(backupRoot) }() // this fails if it holds a backup, which is then kept
	}
	backupRoot, err = filepath.Abs(backupRoot)
	if err != nil {
		return err
	}
	options.Adjust = func(_ int, config *node.Config) { config.BackupRoot = backupRoot }
	ctx, stop := untilStopped(c.Context)
	defer stop()
	l, err := lab.Open(ctx, options)
	if err != nil {
		if ctx.Err() != nil {
			return nil // being told to stop while starting is no failure
		}
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	result := labResult{BackupRoot: backupRoot}
	for _, n := range l.Nodes() {
		result.URLs, result.StatusURLs = append(result.URLs, n.URL), append(result.StatusURLs, n.Page)
	}
	if err := show(c, result, func(w io.Writer, _ labResult) { describeLab(w, l.Nodes(), options.Dir, backupRoot) }); err != nil {
		return err
	}
	p.steerLab(ctx, c, l)
	return nil
}

func describeLab(w io.Writer, nodes []lab.Node, dir, backupRoot string) {
	printf(w, "A cluster of %s is ready, with its data in %s.\n\n", words.Count(len(nodes), "node"), either(dir == "", "memory", dir))
	printLabNodes(w, nodes)
	port := func(n lab.Node) string { return n.Addr[strings.LastIndexByte(n.Addr, ':')+1:] }
	printf(w, "\nIn another terminal, try:\n\n")
	printf(w, "  redis-cli -p %s INCR visits\n  redis-cli -p %s GET visits\n", port(nodes[0]), port(nodes[len(nodes)-1]))
	printf(w, "  sluice node status --url %[1]s\n  sluice node admin flush --url %[1]s\n", nodes[0].URL)
	dest := url.URL{Scheme: "file", Path: filepath.Join(backupRoot, "first")}
	printf(w, "  sluice backup start --wait --dest %s --url %s\n\n", words.Shell(dest.String()), nodes[0].URL)
	printf(w, "Here, type `isolate %[1]d`, `heal`, `stop %[1]d`, `start %[1]d` or `help`. Ctrl-C stops the lab.\n", len(nodes))
}
