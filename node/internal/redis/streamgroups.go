package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
)

const codeNoGroup admin.Code = "NOGROUP"

var (
	errBusyGroup   = &admin.Error{Code: "BUSYGROUP", Message: "Consumer Group name already exists"}
	errNeedsStream = engine.Failf("The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.")
)

func quoted(arg []byte) string { return engine.Excerpt(engine.CString(arg)) }

func errNoKeyOrGroup(key, group []byte) *admin.Error {
	return admin.Errorf(codeNoGroup, "No such key '%s' or consumer group '%s'", quoted(key), quoted(group))
}

func errNoGroup(key, group []byte) error {
	return admin.Errorf(codeNoGroup, "No such consumer group '%s' for key name '%s'", quoted(group), quoted(key))
}

func errSubcommand(command, subcommand string) error {
	return engine.Failf("unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", subcommand, command)
}

// lookupGroup returns one that must exist.
func lookupGroup(c *engine.Context, key, name []byte) (crdt.Group, error) {
	s, err := lookupStream(c, key)
	if err != nil {
		return crdt.Group{}, err
	}
	g, found := s.Group(name)
	if !found {
		return g, errNoKeyOrGroup(key, name)
	}
	return g, nil
}

// editGroup is editStream for a group that must exist.
func editGroup(c *engine.Context, key, name []byte, edit func(crdt.Group, *crdt.Change) error) error {
	return editStream(c, key, func(s crdt.StreamView, change *crdt.Change) error {
		g, found := s.Group(name)
		switch {
		case !s.Exists():
			return errNeedsStream
		case !found:
			return errNoGroup(key, name)
		}
		return edit(g, change)
	})
}

// seenGrainMs is how often at most a consumer that gets no entry is written, so that one that polls does not fill the log.
const seenGrainMs = 100

// seeConsumer notes that a consumer has asked for entries, and adds it if it is new. If active is set, some become pending with it.
func seeConsumer(c *engine.Context, key, group, name []byte, active bool) error {
	defer c.AsOwn(engine.NoEvent)
	return editGroup(c, key, group, func(g crdt.Group, change *crdt.Change) error {
		who, known := g.Consumer(name)
		if !known {
			c.AsOwn("xgroup-createconsumer")
		}
		if !known || active || idleMs(c, who.SeenMs) >= seenGrainMs {
			who.SeenMs, who.ActiveMs = c.NowMs(), either(active, c.NowMs(), who.ActiveMs)
			g.SaveConsumer(change, who)
		}
		return nil
	})
}

// parseGroupOptions reads those of XGROUP CREATE, or of SETID.
func parseGroupOptions(options [][]byte, subcommand string) (read int64, makeStream bool, err error) {
	for read = crdt.UnknownCount; len(options) > 0 && err == nil; options = options[1:] {
		switch {
		case subcommand == "CREATE" && engine.Is(options[0], "MKSTREAM"):
			makeStream = true
		case len(options) > 1 && engine.Is(options[0], "ENTRIESREAD"):
			options = options[1:]
			read, err = integer(options[0])
			if read < crdt.UnknownCount {
				err = engine.Failf("value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = errSubcommand("XGROUP", subcommand)
		}
	}
	return read, makeStream, err
}

func createGroup(c *engine.Context, args [][]byte) error {
	read, makeStream, err := parseGroupOptions(args[3:], "CREATE")
	if err != nil {
		return err
	}
	return c.OK(c.Change(args[0], crdt.Stream, func(o *crdt.Object, change *crdt.Change) (err error) {
		s := o.Stream()
		g, found := s.Group(args[1])
		g.Last, g.Read = s.History().Last, read
		if string(args[2]) != "$" {
			g.Last, err = parseID(args[2], 0)
		}
		switch {
		case !s.Exists() && !makeStream:
			return errNeedsStream
		case err != nil:
			return err
		case found:
			return errBusyGroup
		}
		g.Create(change)
		return nil
	}))
}

func setGroupID(c *engine.Context, args [][]byte) error {
	read, _, err := parseGroupOptions(args[3:], "SETID")
	if err != nil {
		return err
	}
	return c.OK(editGroup(c, args[0], args[1], func(g crdt.Group, change *crdt.Change) (err error) {
		g.Last, g.Read = g.Stream().History().Last, read
		if string(args[2]) != "$" {
			g.Last, err = parseIDOrEnd(args[2], 0)
		}
		g.Save(change)
		return err
	}))
}

func destroyGroup(c *engine.Context, args [][]byte) error {
	return editStream(c, args[0], func(s crdt.StreamView, change *crdt.Change) error {
		g, found := s.Group(args[1])
		if found {
			g.Destroy(change)
		}
		return replyCount(c, btoi(found), either(s.Exists(), nil, errNeedsStream))
	})
}

func createConsumer(c *engine.Context, args [][]byte) error {
	return editGroup(c, args[0], args[1], func(g crdt.Group, change *crdt.Change) error {
		who, known := g.Consumer(args[2])
		if !known {
			who.SeenMs = c.NowMs()
			g.SaveConsumer(change, who)
		}
		return replyCount(c, btoi(!known), nil)
	})
}

func deleteConsumer(c *engine.Context, args [][]byte) error {
	return editGroup(c, args[0], args[1], func(g crdt.Group, change *crdt.Change) error {
		return replyCount(c, g.RemoveConsumer(change, args[2]), nil)
	})
}

func xack(c *engine.Context, args [][]byte) error {
	hasGroup := func(s crdt.StreamView) bool {
		_, found := s.Group(args[1])
		return found
	}
	return countEach(c, args[0], args[2:], hasGroup, func(s crdt.StreamView, change *crdt.Change, id crdt.StreamID) bool {
		g, _ := s.Group(args[1])
		return g.Acknowledge(change, id)
	})
}

// streamCounts tells how far a group has read, as a number of entries. Once entries have
// been deleted from the middle of a stream, that cannot always be told.
type streamCounts struct {
	crdt.StreamHistory
	first  crdt.StreamID
	length int64
}

func countsOf(s crdt.StreamView) streamCounts {
	return streamCounts{s.History(), s.FirstID(), int64(s.Len())}
}

// holesFrom reports whether an entry may have been deleted from an id on.
func (s streamCounts) holesFrom(id crdt.StreamID) bool {
	return s.length > 0 && s.MaxDeleted != crdt.StreamID{} && s.MaxDeleted.Compare(s.first) >= 0 && s.MaxDeleted.Compare(id) >= 0
}

// through returns how many entries had been added up to an id, or crdt.UnknownCount.
func (s streamCounts) through(id crdt.StreamID) int64 {
	switch added := int64(s.Added); {
	case added == 0, id == s.Last, s.length == 0 && id.Compare(s.Last) < 0:
		return added
	case s.length == 0 || s.holesFrom(s.first) || id.Compare(s.first) > 0:
		return crdt.UnknownCount
	default:
		return added - s.length + int64(btoi(id == s.first))
	}
}

// readAfter returns a group's count once it has had the next entry.
func (s streamCounts) readAfter(g crdt.Group, next crdt.StreamID) int64 {
	if g.Read != crdt.UnknownCount && g.Last.Compare(s.first) >= 0 && !s.holesFrom(g.Last) {
		return g.Read + 1
	}
	return s.through(next)
}

// lag returns how many entries a group has yet to get.
func (s streamCounts) lag(g crdt.Group) (entries int64, known bool) {
	if s.length == 0 || g.Last.Compare(s.first) < 0 && s.MaxDeleted.Compare(s.first) < 0 { // it has had none of those that are left
		return s.length, true
	}
	read := g.Read
	if read == crdt.UnknownCount || s.holesFrom(g.Last) {
		read = s.through(g.Last)
	}
	return int64(s.Added) - read, read != crdt.UnknownCount
}
