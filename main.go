// Command sluice runs and manages a multi-master database that speaks the Redis protocol.
package main

import (
	"context"
	"os"
	"syscall"

	"github.com/sluicedb/sluice/cli"
)

func main() {
	syscall.Umask(0o077) // badger has no setting for the mode of its files
	process := cli.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Environ: os.Environ()}
	os.Exit(process.Run(context.Background(), os.Args))
}
