package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/urfave/cli/v2"
)

func jsonFlag() cli.Flag {
	return switchFlag("json", "print the result as one line of JSON")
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

// printTable aligns rows under their headings, by the width that a terminal gives each cell.
func printTable(w io.Writer, headings []string, rows [][]string) {
	width := func(cell string) int { return uniseg.StringWidth(colours.ReplaceAllString(cell, "")) }
	rows, widths := append([][]string{headings}, rows...), make([]int, len(headings))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			printf(w, "%s%s", cell, strings.Repeat(" ", widths[i]-width(cell)+2))
		}
		printf(w, "%s\n", row[len(row)-1])
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
