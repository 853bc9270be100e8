package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
)

func (p Process) startCommand() *cli.Command {
	return &cli.Command{
		Name:  "start",
		Usage: "run a node until SIGINT or SIGTERM",
		Description: "Each flag is also SLUICE_<FLAG> in the environment, and a key in the --config file.\n" +
			"SIGHUP reloads passwords, certificates and the cluster secret. SIGUSR2 forgets.",
		Flags:  startFlags(false),
		Action: p.start,
	}
}

func (p Process) start(c *cli.Context) error {
	config, err := p.nodeConfig(c)
	if err != nil {
		return err
	}
	config, err = config.Sized()
	if err != nil {
		return err
	}
	// Go then collects harder as the process nears its limit. GOMEMLIMIT goes before this.
	if config.MemoryLimit > 0 {
		if _, err := memlimit.Set(memlimit.WithProvider(memlimit.Limit(uint64(config.MemoryLimit)))); err != nil {
			return err
		}
	}
	// A script may signal as soon as it has read a ready line, so these come first.
	ctx, stop := untilStopped(c.Context)
	defer stop()
	forgets, reloads := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(forgets, syscall.SIGUSR2)
	signal.Notify(reloads, syscall.SIGHUP)

	config.Shutdown = stop
	n, err := node.Start(config)
	if err != nil {
		return err
	}
	var handlers sync.WaitGroup
	// The node logs the outcome of each, and carries on after a failure.
	handlers.Go(func() { onSignal(ctx, forgets, func() { _ = n.Forget(ctx) }) })
	handlers.Go(func() { onSignal(ctx, reloads, func() { _ = n.Reload() }) })
	handlers.Wait()
	return n.Close()
}

func onSignal(ctx context.Context, signals <-chan os.Signal, act func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			act()
		}
	}
}

// untilStopped returns a context that ends at SIGINT or SIGTERM. A second
// signal kills the process.
func untilStopped(parent context.Context) (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE) // whoever awaited the ready lines may close the pipe
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
