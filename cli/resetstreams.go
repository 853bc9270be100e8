package cli

import (
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
)

func (p Process) resetStreamsCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "reset-streams",
		usage:       "end every backup and DR stream, and free the log that they retain",
		description: "It is one consensus entry, and contacts no destination. Data and backup files are not touched.",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "id", Usage: "end only the stream with this `ID`"},
			switchFlag("dry-run", "show what would end, and change nothing"),
			yesFlag(false),
		},
		admin:   true,
		timeout: 30 * time.Second,
		run:     p.resetStreams,
	})
}

func (p Process) resetStreams(c *cli.Context, member *client) error {
	id := c.String("id")
	if c.IsSet("id") && id == "" { // from an unset shell variable, it must not mean all
		return usagef(c, "--id is empty; give a stream's id, or leave the flag out to end every stream")
	}
	list, err := report[admin.Streams](c.Context, member, "STREAMS", "LIST")
	if err != nil {
		return err
	}
	doomed := slices.DeleteFunc(list.Streams, func(s admin.Stream) bool { return id != "" && s.ID != id })
	if id != "" && len(doomed) == 0 {
		return fmt.Errorf("there is no stream %q; `sluice node admin streams` lists them", id)
	}
	if c.Bool("dry-run") {
		return show(c, admin.StreamReset{DryRun: true, Streams: doomed, Unconfirmed: []string{}}, func(w io.Writer, _ admin.StreamReset) {
			explainReset(w, doomed)
			printf(w, "This was a dry run: nothing was changed.\n")
		})
	}
	if err := p.confirm(c, func(w io.Writer) error { explainReset(w, doomed); return nil }); err != nil {
		return err
	}
	request := admin.ResetRequest{ID: id, Request: rand.Text()}
	result, err := untilKnown(c.Context, "reset", func() (admin.StreamReset, error) {
		return operate[admin.StreamReset](c.Context, member, "STREAMS", "RESET", request)
	})
	if err != nil {
		return err
	}
	return show(c, result, describeReset)
}

func explainReset(w io.Writer, streams []admin.Stream) {
	if len(streams) == 0 {
		printf(w, "There is no stream now. A reset ends any that starts before it.\n")
		return
	}
	printStreams(w, streams)
	printf(w, "\nThis ends %s, and every member frees the log that it kept for that.\n", words.Count(len(streams), "stream"))
	has := func(kind string) bool {
		return slices.ContainsFunc(streams, func(s admin.Stream) bool { return s.Kind == kind })
	}
	if has("backup") {
		printf(w, "A backup stops as aborted_by_reset. Its files stay, and restore up to the last one written. To go on, it needs a new snapshot.\n")
	}
	if has("dr") {
		printf(w, "A DR destination stops as aborted_source_stream_ended, and stays read-only until `sluice dr abort`. To go on, it needs `sluice dr start` with --merge or --flush.\n")
	}
	printf(w, "No data is deleted.\n")
}

func describeReset(w io.Writer, result admin.StreamReset) {
	printf(w, "Ended %s.\n", words.Count(len(result.Streams), "stream"))
	for _, s := range result.Streams {
		printf(w, "  %s, of the %s tag %q\n", s.ID, s.Kind, s.Tag)
	}
	if len(result.Unconfirmed) > 0 {
		printf(w, "Not confirmed by %s. A member frees its log when it returns.\n", strings.Join(result.Unconfirmed, ", "))
	}
}
