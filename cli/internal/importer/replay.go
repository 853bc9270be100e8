package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/rdb"
)

// replayer applies a source's stream of writes to Sluice.
type replayer struct {
	*Import
	rewriter
	to     *destination
	loader loader
	known  map[string]bool // the commands that Sluice has, in upper case
	db     int             // that the source has selected

	writes atomic.Int64
	// changes counts the writes that a server never makes by itself, as it deletes what has expired.
	changes atomic.Int64
}

// cannotCopy is a write that Sluice cannot repeat.
type cannotCopy string

func (e cannotCopy) Error() string { return string(e) }

// apply queues what one command of the stream comes to. cut says that c is only the start of one that is too long.
func (r *replayer) apply(ctx context.Context, c command, cut bool) error {
	if len(c) == 0 {
		return errProtocol
	}
	name := strings.ToUpper(string(c[0]))
	switch name {
	case "PING", "REPLCONF", "SCRIPT", "PFCOUNT": // these change no data
		return nil
	case "SELECT":
		var err error
		r.db, err = databaseAt(c, 1)
		return err
	case "MULTI":
		return r.to.begin()
	case "EXEC":
		return r.to.commit()
	case "DEL", "UNLINK", "HDEL", "PUBLISH", "SPUBLISH":
	default:
		r.changes.Add(1)
	}
	r.writes.Add(1)
	var err error
	if r.to.inTransaction && r.to.queued > maxTransaction {
		err = cmp.Or(r.to.commit(), r.to.begin())
	}
	if err == nil {
		err = r.route(ctx, name, c, cut)
	}
	reason, lost := errors.AsType[cannotCopy](err)
	if lost && r.Partial {
		r.skip(r.db, string(c.key()), string(reason))
		return nil
	} else if lost {
		return Explained(fmt.Sprintf("the source has run %.64q in database %d, which cannot be copied because %s; pass --partial to go on without such writes", c[:min(len(c), 2)], r.db, reason))
	}
	return err
}

func databaseAt(c command, i int) (int, error) {
	if i < len(c) {
		if db, err := strconv.ParseUint(string(c[i]), 10, 31); err == nil {
			return int(db), nil
		}
	}
	return 0, errProtocol
}

// copied reports whether Sluice has the keys of one of the source's databases.
func (r *replayer) copied(db int) bool { return r.wantsDB(db) && db < crdt.Databases }

// route deals with the writes that reach beyond the selected database.
func (r *replayer) route(ctx context.Context, name string, c command, cut bool) (err error) {
	from, into := r.db, r.db
	switch name {
	case "FLUSHALL":
		return r.flush(ctx, r.wantedDBs()...)
	case "FLUSHDB":
		if !r.copied(r.db) {
			return nil
		}
		return r.flush(ctx, r.db)
	case "FUNCTION", "PUBLISH", "SPUBLISH":
		if !r.wantsAll() {
			return nil
		} else if cut {
			return cannotCopy(errLongCommand.Error())
		}
		return r.rewrite(name, c, r.send)
	case "SWAPDB":
		return r.swap(c)
	case "MOVE":
		into, err = databaseAt(c, 2)
	case "COPY":
		for i := 3; i < len(c) && err == nil; i++ {
			if c.is(i, "DB") {
				into, err = databaseAt(c, i+1)
			}
		}
	}
	if err == nil && name == "MOVE" && r.copied(from) && !r.copied(into) {
		err = cmp.Or(r.to.use(from), r.to.do("DEL", c[1]))
	}
	switch {
	case err != nil || !r.wantsDB(into):
		return err
	case into >= crdt.Databases:
		return cannotCopy(farDatabase)
	case !r.copied(from):
		return cannotCopy(otherDatabase)
	case cut:
		return cannotCopy(errLongCommand.Error())
	}
	if err := r.to.use(from); err != nil {
		return err
	}
	if name == "RESTORE" || name == "RESTORE-ASKING" {
		return r.restore(c)
	}
	return r.rewrite(name, c, r.send)
}

const otherDatabase = "its keys come from a database that is not copied"

func (r *replayer) send(name string, arguments ...[]byte) error {
	switch {
	case !r.known[name]:
		return cannotCopy(fmt.Sprintf("Sluice lacks the command %.32q", name))
	case name == "EVAL" || name == "EVALSHA": // the deadlines that it sets would not be held
		return cannotCopy("the source sends a script in place of its writes; set lua-replicate-commands to yes there")
	case slices.ContainsFunc(arguments, func(word []byte) bool { return len(word) > maxValue }):
		return cannotCopy(tooLong)
	}
	return r.to.do(name, arguments...)
}

func (r *replayer) flush(ctx context.Context, dbs ...int) error {
	return r.to.outsideTransaction(func() error {
		if err := r.to.drain(); err != nil {
			return err
		}
		return r.empty(ctx, dbs...)
	})
}

func (r *replayer) swap(c command) error {
	a, errA := databaseAt(c, 1)
	b, errB := databaseAt(c, 2)
	switch {
	case errA != nil || errB != nil:
		return errProtocol
	case !r.wantsDB(a) && !r.wantsDB(b):
		return nil
	case !r.copied(a) || !r.copied(b):
		return cannotCopy(otherDatabase)
	}
	return r.to.outsideTransaction(func() error { return r.send("SWAPDB", c[1:]...) })
}

// restore unpacks the payload here, since the deadlines of its fields have to be held.
func (r *replayer) restore(c command) error {
	if len(c) < 4 {
		return errProtocol
	}
	var deadline int64
	payload, err := rdb.OpenPayload(c[3])
	if err == nil && string(c[2]) != "0" {
		absolute := slices.ContainsFunc(c[4:], func(word []byte) bool { return bytes.EqualFold(word, []byte("ABSTTL")) })
		deadline, err = timeUnit{1, absolute}.deadline(c[2])
	}
	if err == nil {
		err = payload.Read(rdb.Discard{})
	}
	if err != nil {
		return cannotCopy(fmt.Sprintf("its payload cannot be read: %v", err))
	} else if payload.Kind == rdb.Module {
		return cannotCopy(moduleType)
	}
	return r.loader.load(c[1], payload.Kind, deadline, payload.Read)
}
