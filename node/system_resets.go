package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// flushMode checks the option of FLUSHALL and FLUSHDB. Both modes promise the same.
func flushMode(args [][]byte) error {
	if len(args) > 1 || (len(args) == 1 && !engine.Is(args[0], "SYNC") && !engine.Is(args[0], "ASYNC")) {
		return engine.ErrSyntax
	}
	return nil
}

func (s system) flushAll(c *engine.Context, args [][]byte) error {
	if err := flushMode(args); err != nil {
		return err
	}
	_, err := s.n.flush(c.Lifetime, c.Caller.Identity(), false)
	return c.OK(err)
}

func (s system) flushDB(c *engine.Context, args [][]byte) error {
	if err := flushMode(args); err != nil {
		return err
	}
	err := s.n.flushDB(c.Lifetime, c.Caller.Identity(), c.DB)
	return c.OK(s.n.resets.count(resetFlushDB, err))
}

// resetOptions is the options of one call of SYSTEM FLUSH, UNFLUSH or PURGE.
type resetOptions struct {
	by    admin.Caller
	given map[string][]byte // by name, with the word after it if it takes one
}

// readResetOptions accepts ID and FORCE, and the options that it is given.
func readResetOptions(c *engine.Context, args [][]byte, switches, valued []string) (resetOptions, error) {
	options := resetOptions{c.Caller.Identity(), map[string][]byte{}}
	for len(args) > 0 {
		name := strings.ToUpper(engine.Excerpt(args[0]))
		switch {
		case name == "FORCE" || slices.Contains(switches, name):
			options.given[name], args = nil, args[1:]
		case name != "ID" && !slices.Contains(valued, name):
			return options, engine.UnknownOption(args[0])
		case len(args) == 1 || len(args[1]) == 0 || len(args[1]) > maxRequestID || !engine.IsPlainWord(args[1]):
			return options, engine.BadArgument(fmt.Sprintf("%s must be 1 to %d printable characters", strings.ToLower(name), maxRequestID))
		default:
			options.given[name], args = args[1], args[2:]
		}
	}
	options.by.RequestID = string(options.given["ID"])
	return options, nil
}

func (o resetOptions) has(name string) bool {
	_, given := o.given[name]
	return given
}

func (s system) flush(c *engine.Context, args [][]byte) error {
	options, err := readResetOptions(c, args, nil, []string{"TO"})
	if err != nil {
		return err
	}
	var result admin.Flush
	if options.has("TO") {
		result, err = s.n.loadFixture(c.Lifetime, options.by, string(options.given["TO"]), options.has("FORCE"))
	} else {
		result, err = s.n.flush(c.Lifetime, options.by, options.has("FORCE"))
	}
	return report(c, result, err)
}

func (s system) unflush(c *engine.Context, args [][]byte) error {
	options, err := readResetOptions(c, args, []string{"DROPNEWER", "DRYRUN"}, []string{"EPOCH"})
	if err != nil {
		return err
	}
	req := admin.UnflushRequest{DropNewer: options.has("DROPNEWER"), DryRun: options.has("DRYRUN"), Force: options.has("FORCE")}
	if options.has("EPOCH") {
		epoch, err := engine.Unsigned("epoch", options.given["EPOCH"])
		if err != nil {
			return err
		}
		req.Epoch = &epoch
	}
	result, err := s.n.unflush(c.Lifetime, options.by, req)
	return report(c, result, err)
}

func (s system) purge(c *engine.Context, args [][]byte) error {
	options, err := readResetOptions(c, args, []string{"FLUSH"}, nil)
	if err != nil {
		return err
	}
	result, err := s.n.epochs.Purge(c.Lifetime, options.by, options.has("FLUSH"), options.has("FORCE"))
	if options.has("FLUSH") {
		err = s.n.resets.count(resetFlush, err)
	}
	return report(c, result, err)
}

func (s system) fixture(c *engine.Context, args [][]byte) error {
	n, by, operation := s.n, c.Caller.Identity(), strings.ToUpper(engine.Excerpt(args[0]))
	switch {
	case operation == "LIST" && len(args) == 1:
		return report(c, admin.Fixtures{Fixtures: n.epochs.Inventory(c.Lifetime).Fixtures}, nil)
	case operation == "LIST" || len(args) == 1:
		return engine.BadArgument("LOAD, SAVE and DELETE take a name, and LIST takes none")
	}
	switch name := engine.Excerpt(args[1]); operation {
	case "LOAD":
		_, err := n.loadFixture(c.Lifetime, by, name, false)
		return c.OK(err)
	case "SAVE":
		result, err := n.epochs.SaveFixture(c.Lifetime, by, name)
		return report(c, result, err)
	case "DELETE":
		return c.OK(n.epochs.DeleteFixture(c.Lifetime, by, name))
	}
	return engine.UnknownOption(args[0])
}
