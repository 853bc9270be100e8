package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"
)

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print the result as one line of JSON", DisableDefaultText: true}
}

// show prints a command's result: as JSON under --json, and otherwise as describe words it.
func show[T any](c *cli.Context, result T, describe func(io.Writer, T)) error {
	if c.Bool("json") {
		return json.NewEncoder(c.App.Writer).Encode(result)
	}
	var text bytes.Buffer
	describe(&text, result)
	_, err := text.WriteTo(c.App.Writer)
	return err
}

// printTable aligns rows under their headings.
func printTable(w io.Writer, headings []string, rows [][]string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{headings}, rows...) {
		printf(table, "%s\n", strings.Join(row, "\t"))
	}
	_ = table.Flush()
}

// count words a quantity, such as "1 key" or "12,000 keys".
func count[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
