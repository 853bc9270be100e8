package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
)

const (
	maxLabNodes  = 100
	labStartTime = time.Minute
)

// lab is a cluster inside this process.
type lab struct {
	size, port    int
	dir, logLevel string
	nodes         []*node.Node
}

type labResult struct {
	URLs []string `json:"urls"`
}

func (p Process) labCommand() *cli.Command {
	l := &lab{size: 3, port: node.DefaultConfig().Port, logLevel: "error"}
	settings := []setting{
		{"nodes", "n", number(&l.size, 1, maxLabNodes), "number of nodes, `N`"},
		{"port", "p", number(&l.port, 0, math.MaxUint16-maxLabNodes), "client `PORT` of the first node, which the others follow; 0 picks free ones"},
		{"dir", "", text(&l.dir), "`DIR` that keeps the data from one run to the next; without it the nodes are memory-only"},
		{"log-level", "L", logLevel(&l.logLevel), "`LEVEL`: error, warn, info or debug"},
	}
	var flags []cli.Flag
	for _, s := range settings {
		flags = append(flags, s.flag("", false))
	}
	return &cli.Command{
		Name:        "lab",
		Usage:       "run a local cluster with resets allowed",
		Description: "It listens on loopback, prints its URLs when it is ready, and runs until SIGINT or SIGTERM.",
		Flags:       append(flags, jsonFlag()),
		Action: func(c *cli.Context) error {
			for _, s := range settings {
				if err := s.fromFlag(c); err != nil {
					return err
				}
			}
			return l.run(c)
		},
	}
}

func (l *lab) run(c *cli.Context) (err error) {
	if held := l.nodesOnDisk(); held > l.size {
		return usagef(c, "%s holds a lab of %d nodes; pass --nodes %d, or use another --dir", l.dir, held, held)
	}
	ctx, stop := untilStopped(c.Context)
	defer stop()
	defer func() { err = errors.Join(err, l.close()) }()

	result, err := l.start(ctx, c.App.ErrWriter)
	if ctx.Err() != nil {
		return nil // being told to stop while starting is no failure
	}
	if err != nil {
		return err
	}
	if err := show(c, result, l.describe); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func labName(i int) string { return fmt.Sprintf("node%d", i+1) }

func (l *lab) nodesOnDisk() (n int) {
	for ; l.dir != "" && n < maxLabNodes; n++ {
		if _, err := os.Stat(filepath.Join(l.dir, labName(n))); err != nil {
			break
		}
	}
	return n
}

func (l *lab) start(ctx context.Context, logs io.Writer) (result labResult, err error) {
	for i := 0; i < l.size && ctx.Err() == nil; i++ {
		n, err := node.Start(l.config(i, logs))
		if err != nil {
			return result, fmt.Errorf("%s: %w", labName(i), err)
		}
		l.nodes = append(l.nodes, n)
	}
	for i, n := range l.nodes {
		addr := fmt.Sprintf("127.0.0.1:%d", n.Port())
		if _, err := awaitCluster(ctx, clientSettings{target: target{addr: addr}, timeout: labStartTime}, l.size); err != nil {
			return result, fmt.Errorf("%s: %w", labName(i), err)
		}
		result.URLs = append(result.URLs, "redis://"+addr)
	}
	return result, nil
}

func (l *lab) config(i int, logs io.Writer) node.Config {
	config := node.DefaultConfig()
	config.Port = 0
	if l.port != 0 {
		config.Port = l.port + i
	}
	config.Addr = "127.0.0.1:0:" + labName(i)
	for _, earlier := range l.nodes {
		config.Seeds = append(config.Seeds, earlier.Addr())
	}
	if l.dir != "" {
		config.DiskDir = filepath.Join(l.dir, labName(i))
	}
	config.AllowFlush, config.AllowForget, config.ForgetInterval = true, true, 0
	config.LogLevel, config.Stderr = l.logLevel, prefixed{logs, labName(i) + " "}
	return config
}

// close stops the founder last, so that each memory-only node has a leader to tell that it leaves.
func (l *lab) close() (err error) {
	for _, n := range slices.Backward(l.nodes) {
		err = errors.Join(err, n.Close())
	}
	return err
}

func (l *lab) describe(w io.Writer, result labResult) {
	printf(w, "A cluster of %s is ready, with its data in %s.\n\n", count(l.size, "node"), either(l.dir == "", "memory", l.dir))
	for i, url := range result.URLs {
		printf(w, "  %s  %s\n", labName(i), url)
	}
	first, last := l.nodes[0].Port(), l.nodes[l.size-1].Port()
	printf(w, "\nIn another terminal, try:\n\n")
	printf(w, "  redis-cli -p %d GCOUNT INC visits 1\n  redis-cli -p %d GCOUNT GET visits\n", first, last)
	printf(w, "  sluice node status --url %[1]s\n  sluice node admin flush --url %[1]s\n\nCtrl-C stops it.\n", result.URLs[0])
}

// prefixed marks each write, which is one log line, with the node it came from.
type prefixed struct {
	to     io.Writer
	prefix string
}

func (p prefixed) Write(line []byte) (int, error) {
	if _, err := p.to.Write(append([]byte(p.prefix), line...)); err != nil {
		return 0, err
	}
	return len(line), nil
}
