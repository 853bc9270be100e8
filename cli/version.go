package cli

import (
	"io"
	"runtime"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
)

type versionResult struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (p Process) versionCommand() *cli.Command {
	return &cli.Command{Name: "version", Usage: "print the version", Flags: []cli.Flag{jsonFlag()}, Action: p.version}
}

func (Process) version(c *cli.Context) error {
	result := versionResult{node.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	return show(c, result, func(w io.Writer, v versionResult) { printf(w, "sluice %s (%s, %s)\n", v.Version, v.Go, v.Platform) })
}
