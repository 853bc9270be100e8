package cli

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node/admin"
)

func (p Process) verifyCommand() *cli.Command {
	return p.remote(remoteCommand{
		name:        "verify",
		usage:       "check that all replicas hold the same data",
		description: "Writes may go on meanwhile. The exit status is 1 if the replicas differ.",
		admin:       true,
		timeout:     10 * time.Minute,
		run: func(c *cli.Context, member *client) error {
			result, err := report[admin.Verification](c.Context, member, "VERIFY")
			if err != nil {
				return err
			}
			if err := show(c, result, describeVerification); err != nil || result.Identical {
				return err
			}
			return errors.New("the replicas differ")
		},
	})
}

func describeVerification(w io.Writer, result admin.Verification) {
	var replicas, keys [][]string
	for _, r := range result.Replicas {
		replicas = append(replicas, []string{r.Name, humanize.Comma(r.Keys), r.Digest})
	}
	printTable(w, []string{"NAME", "KEYS", "DIGEST"}, replicas)
	printf(w, "\n")
	if result.Identical {
		printf(w, "All replicas are identical.\n")
		return
	}
	for _, d := range result.Differing {
		var groups []string
		for _, group := range d.Groups {
			groups = append(groups, strings.Join(group, ", "))
		}
		keys = append(keys, []string{strconv.Itoa(d.DB), d.Type, d.Key, strings.Join(groups, " | ")})
	}
	printTable(w, []string{"DB", "TYPE", "KEY", "MEMBERS THAT AGREE"}, keys)
	if result.Truncated {
		printf(w, "More keys differ than are listed.\n")
	}
}
