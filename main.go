// Command sluice runs and manages a multi-master database that speaks the Redis protocol.
package main

import (
	"context"
	"os"

	"github.com/sluicedb/sluice/cli"
)

func main() {
	process := cli.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}
	os.Exit(process.Run(context.Background(), os.Args))
}
