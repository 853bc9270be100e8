package cli

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

func (p Process) streamsCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "streams",
		usage:       "show the backup and DR streams, and the log that each retains",
		description: "Every member keeps its log for a stream until the stream's reader has read it, or the stream passes its cap.",
		admin:       true,
		timeout:     30 * time.Second,
		run: func(c *cli.Context, member *client) error {
			list, err := report[admin.Streams](c.Context, member, "STREAMS", "LIST")
			if err != nil {
				return err
			}
			return show(c, list, describeStreams)
		},
	})
}

func describeStreams(w io.Writer, list admin.Streams) {
	if len(list.Streams) == 0 {
		printf(w, "There are no streams.\n")
		return
	}
	printStreams(w, list.Streams)
	if len(list.Unreachable) > 0 {
		printf(w, "\nThese figures leave out %s, which did not answer.\n", strings.Join(list.Unreachable, ", "))
	}
	for _, s := range list.Streams {
		if s.Abandoned {
			printf(w, "\nThe %s stream of tag %q looks abandoned. If its reader is gone for good, run\n  sluice node admin reset-streams --id %s\n", s.Kind, s.Tag, s.ID)
		}
	}
}

func printStreams(w io.Writer, streams []admin.Stream) {
	var rows [][]string
	for _, s := range streams {
		rows = append(rows, []string{
			s.ID, s.Kind, s.Tag, cmp.Or(s.ReaderAddr, "-"), words.Size(s.RetainedBytes), words.Size(s.MaxRetainedBytes),
			words.Span(s.IdleSeconds) + either(s.Abandoned, " (abandoned?)", ""),
		})
	}
	printTable(w, []string{"ID", "KIND", "TAG", "READER", "RETAINED", "CAP", "IDLE"}, rows)
}
