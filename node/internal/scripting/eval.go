package scripting

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// maxFetched bounds the scripts that one Order asks for, and so its answer.
const maxFetched = 16

var (
	errNoScript   = &admin.Error{Code: "NOSCRIPT", Message: "No matching script. Please use EVAL."}
	errNotBusy    = &admin.Error{Code: "NOTBUSY", Message: "No scripts in execution right now."}
	errNeedsWrite = engine.Failf("Can not execute a script with write flag using *_ro command.")
)

// bodies is the engine.Referrer of the commands that bring their script. It is compiled on the
// node that is asked, even if another runs it, since an EVALSHA may come next.
type bodies struct{ *Scripts }

func (b bodies) Prepare(c *engine.Context, args [][]byte) error {
	if b.cache.withBody(args[0]) != nil {
		return nil
	}
	err := c.Session.Yield()
	if err == nil {
		_, _ = b.cache.add(args[0], false) // the handler gives the error, so that a transaction goes on
	}
	return err
}

func (bodies) Lacks([][]byte) bool     { return false }
func (bodies) Spell([][]byte) [][]byte { return nil }

func (b bodies) find(body []byte) (*script, error) { return b.cache.add(body, false) }

// digests is the engine.Referrer of the commands that name their script.
type digests struct {
	*Scripts
	withBody string // the command that does the same
}

func (d digests) Prepare(c *engine.Context, args [][]byte) error { return d.fetch(c, args[:1]) }

func (d digests) Lacks(args [][]byte) bool { return d.cache.withDigest(args[0]) == nil }

func (d digests) Spell(args [][]byte) [][]byte {
	s := d.cache.withDigest(args[0])
	if s == nil {
		return nil
	}
	return append([][]byte{[]byte(d.withBody), []byte(s.body)}, args[1:]...)
}

func (d digests) find(digest []byte) (*script, error) {
	if s := d.cache.withDigest(digest); s != nil {
		return s, nil
	}
	return nil, errNoScript
}

// fetch gets from the peers those of some scripts that this node lacks. It asks nobody during an atomic step.
func (s *Scripts) fetch(c *engine.Context, digests [][]byte) error {
	var lacking []string
	for _, digest := range digests {
		if len(digest) == digestLength && s.cache.withDigest(digest) == nil {
			lacking = append(lacking, string(digest))
		}
	}
	for some := range slices.Chunk(lacking, maxFetched) {
		answers, err := s.order(c, Order{Fetch: some})
		if err != nil || answers == nil {
			return err
		}
		for _, answer := range answers {
			for _, body := range answer.Scripts {
				_, _ = s.cache.add(body, true) // its sender has compiled it
			}
		}
	}
	return nil
}

// order tells the peers, unless an atomic step is running.
func (s *Scripts) order(c *engine.Context, order Order) ([]Obeyed, error) {
	if err := c.Session.Yield(); err != nil || c.Session.InStep() {
		return nil, err
	}
	return s.tell(c.Lifetime, order), nil
}

// planScript names one key of its database for a script that declares none, so that it waits for a FLUSHDB as other writes do.
func planScript(step *engine.Plan, args [][]byte) {
	if string(args[1]) == "0" {
		step.Keys = append(step.Keys, crdt.KeyID{Space: crdt.NewSpace(step.DB, crdt.Redis)})
	}
}

// splitArguments reads `numkeys key ... arg ...`. notNumber is the error for a count that is none.
func splitArguments(words [][]byte, notNumber error) (keys, args [][]byte, err error) {
	switch n, ok := crdt.ParseInt(words[0]); {
	case !ok:
		return nil, nil, notNumber
	case n >= int64(len(words)):
		return nil, nil, engine.Failf("Number of keys can't be greater than number of args")
	case n < 0:
		return nil, nil, engine.Failf("Number of keys can't be negative")
	default:
		return words[1 : 1+n], words[1+n:], nil
	}
}

func (s *Scripts) eval(find func([]byte) (*script, error), readOnly bool) engine.Handler {
	return func(c *engine.Context, words [][]byte) error {
		keys, args, err := splitArguments(words[1:], engine.ErrNotInteger)
		if err != nil {
			return err
		}
		found, err := find(words[0])
		if err != nil {
			return err
		}
		if readOnly && found.flags&(declared|noWrites) == declared {
			return errNeedsWrite
		}
		return s.run(c, call{name: found.digest, readOnly: readOnly || found.flags&noWrites != 0}, func(box *sandbox) { box.eval(found, keys, args) })
	}
}

func (s *Scripts) load(c *engine.Context, args [][]byte) error {
	loaded, err := s.cache.add(args[0], true)
	if err != nil {
		return err
	}
	c.Out.BulkString(loaded.digest)
	_, err = s.order(c, Order{Load: args[0]}) // a peer that misses this fetches the script when it is asked for it
	return err
}

func (s *Scripts) exists(c *engine.Context, digests [][]byte) error {
	err := s.fetch(c, digests)
	c.Out.Array(len(digests))
	for _, digest := range digests {
		if s.cache.withDigest(digest) != nil {
			c.Out.Int(1)
		} else {
			c.Out.Int(0)
		}
	}
	return err
}

func checkFlushMode(command string, args [][]byte) error {
	if len(args) > 1 || len(args) == 1 && !engine.Is(args[0], "SYNC") && !engine.Is(args[0], "ASYNC") {
		return engine.Failf("%s SYNC|ASYNC option", command)
	}
	return nil
}

func (s *Scripts) flush(c *engine.Context, args [][]byte) error {
	if err := checkFlushMode("SCRIPT FLUSH only support", args); err != nil {
		return err
	}
	_, err := s.order(c, Order{Flush: true})
	s.cache.clear()
	return c.OK(err)
}

func (s *Scripts) kill(c *engine.Context, _ [][]byte) error {
	killed := s.running.killAll()
	answers, err := s.order(c, Order{Kill: true})
	for _, answer := range answers {
		killed += answer.Killed
	}
	if err == nil && killed == 0 {
		err = errNotBusy
	}
	return c.OK(err)
}
