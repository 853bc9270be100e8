package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
)

// Setting is one that CONFIG SET can change. No opt-in and no secret is one.
type Setting struct {
	Name string
	// Open lets any user change it, and not only an admin.
	Open bool
	// Get must not need the database's lock.
	Get func() string
	// Parse checks a value, and changes nothing. Its error completes a sentence of CONFIG SET's.
	Parse func(value string) (Change, error)
}

// Change gives a Setting the value that was parsed. It logs that if it matters.
type Change func(ctx context.Context, by admin.Caller) error

// settable lists the node's settings first. Only a change of those can fail, and it then leaves the rest as they were.
func settable(c *Client) []Setting {
	s := c.service
	return append(c.node.Settings(),
		s.number("slowlog-log-slower-than", &s.slowlog.slowerThan, -1, math.MaxInt64),
		s.number("slowlog-max-len", &s.slowlog.maxLength, 0, maxSlowLength),
		s.number("latency-monitor-threshold", &s.spikes.threshold, 0, math.MaxInt64),
	)
}

func (s *Service) number(name string, value *atomic.Int64, least, most int64) Setting {
	parse := func(text string) (Change, error) {
		n, ok := crdt.ParseInt([]byte(text))
		switch {
		case !ok:
			return nil, errors.New("argument couldn't be parsed into an integer")
		case n < least || n > most:
			return nil, fmt.Errorf("argument must be between %d and %d inclusive", least, most)
		}
		return func(_ context.Context, by admin.Caller) error {
			value.Store(n)
			s.log.Info("changed "+name, "to", n, "user", by.User, "client", by.Client)
			return nil
		}, nil
	}
	return Setting{Name: name, Get: func() string { return strconv.FormatInt(value.Load(), 10) }, Parse: parse}
}

// configSet checks every pair before it changes anything.
func configSet(c *Client, args [][]byte) error {
	if len(args)%2 != 0 {
		return engine.ErrSyntax
	}
	settings := settable(c)
	changes := make([]Change, len(settings))
	for pair := range slices.Chunk(args, 2) {
		i := slices.IndexFunc(settings, func(s Setting) bool { return engine.Is(pair[0], s.Name) })
		switch {
		case i < 0:
			return notSettable(c, engine.Excerpt(pair[0]), settings)
		case !settings[i].Open && !c.user.Admin:
			c.service.log.Warn("refused CONFIG SET: it needs the user admin", "user", c.user.Name, "client", c.conn.Addr().String())
			return admin.Errorf(codeNoPerm, "this user has no permissions to set '%s'; log in as admin", settings[i].Name)
		case changes[i] != nil:
			return setFailed(settings[i].Name, "duplicate parameter")
		}
		var err error
		changes[i], err = settings[i].Parse(string(pair[1]))
		if err != nil {
			return setFailed(settings[i].Name, err.Error())
		}
	}
	for _, change := range changes {
		if change == nil {
			continue
		}
		if err := change(c.ctx.Lifetime, c.Identity()); err != nil {
			return err
		}
	}
	return c.ctx.OK(nil)
}

func setFailed(name, why string) error {
	return engine.Failf("CONFIG SET failed (possibly related to argument '%s') - %s", name, why)
}

func notSettable(c *Client, name string, settings []Setting) error {
	var names []string
	for _, s := range settings {
		names = append(names, s.Name)
	}
	advice := fmt.Sprintf("Only %s can be set; see `sluice node start --help` for the others", strings.Join(names, ", "))
	if _, known := settingValues(c)[strings.ToLower(name)]; known {
		return setFailed(name, "can't set immutable config. "+advice)
	}
	return engine.Failf("Unknown option or number of arguments for CONFIG SET - '%s'. %s", name, advice)
}
