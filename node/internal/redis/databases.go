package redis

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

// maxSwapped bounds the keys of two databases that are swapped, since that is one write.
const maxSwapped = 50_000

var errSameKey = engine.Failf("source and destination objects are the same")

func planMove(step *engine.Plan, args [][]byte) {
	if db, err := databaseIndex(args[1]); err == nil {
		step.Keys = append(step.Keys, crdt.KeyID{Space: crdt.NewSpace(db, crdt.Redis), Name: args[0]})
	}
}

func move(c *engine.Context, args [][]byte) error {
	db, err := databaseIndex(args[1])
	if err != nil {
		return err
	} else if db == c.DB {
		return errSameKey
	}
	to := crdt.KeyID{Space: crdt.NewSpace(db, crdt.Redis), Name: args[0]}
	_, moved, err := copyTo(c, args[0], to, false)
	if err == nil && moved {
		_, err = deleteObject(c, args[0])
		c.Announce(pubsub.Event{Class: pubsub.Generic, Name: "move_from"}, args[0])
		c.AnnounceAt(pubsub.Event{Class: pubsub.Generic, Name: "move_to"}, to)
	}
	return replyCount(c, btoi(moved), err)
}

// SwapGroup returns the row of SWAPDB. gather returns once this node has every member's writes.
//
// A database's number is part of each key's name, in every frame and on every disk. If a swap only changed what the numbers
// mean, the nodes could not agree on which writes came before it. So it moves each key, and all of them as one write.
func SwapGroup(gather func(context.Context) error) engine.Group {
	return engine.Group{Name: "server", Route: engine.ToKeys, Level: raftfsm.Level2, Rows: []engine.Row{
		{Name: "SWAPDB", Form: "index index", Traits: adds | compound, Agreement: engine.OneWinner, Plan: planSwap, Refers: allWrites(gather), Run: swapDatabases,
			Summary: "Exchanges the keys of two databases as one write, once it has every member's writes. They may hold 50,000 keys together."},
	}}
}

// allWrites is the engine.Referrer of SWAPDB, which would leave behind any key that this node had yet to hear of.
type allWrites func(context.Context) error

func (gather allWrites) Prepare(c *engine.Context, _ [][]byte) error {
	if err := c.Session.Yield(); err != nil {
		return err
	}
	if err := gather(c.Lifetime); err != nil {
		return admin.Errorf(admin.Unavailable, "SWAPDB needs every member's writes, so nothing was swapped: %s", admin.Reason(err))
	}
	return nil
}

// Lacks is false for the decider too, which waits for all that the caller has.
func (allWrites) Lacks([][]byte) bool { return false }

func (allWrites) Spell([][]byte) [][]byte { return nil }

func parseSwap(args [][]byte) (pair [2]int, err error) {
	for i, which := range [...]string{"first", "second"} {
		if _, err := integerWithin(args[i], math.MinInt32, math.MaxInt32); err != nil {
			return pair, engine.Failf("invalid %s DB index", which)
		}
	}
	pair[0], err = databaseIndex(args[0])
	if err == nil {
		pair[1], err = databaseIndex(args[1])
	}
	return pair, err
}

// planSwap names one key of each database, so that the swap keeps to the modes of both, and waits for a FLUSHDB of either.
func planSwap(step *engine.Plan, args [][]byte) {
	if pair, err := parseSwap(args); err == nil {
		step.OpenEnded = true
		for _, db := range pair {
			step.Keys = append(step.Keys, crdt.KeyID{Space: crdt.NewSpace(db, crdt.Redis)})
		}
	}
}

// namesIn returns the names of the keys of one type that either database has, if they are no more than most.
func namesIn(c *engine.Context, pair [2]int, t crdt.Type, most int) (names [][]byte, listed int, err error) {
	for _, db := range pair {
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			var some [][]byte
			some, cursor, err = c.Session.Scan(crdt.NewSpace(db, t), cursor, listBatch)
			if err != nil {
				return nil, 0, err
			}
			names = append(names, some...)
			if len(names) > most {
				return nil, 0, engine.Limit(engine.Failf("SWAPDB moves every key, so the two databases may hold at most %d together; "+
					"have clients SELECT the other database instead", maxSwapped))
			}
		}
	}
	listed = len(names)
	slices.SortFunc(names, bytes.Compare)
	return slices.CompactFunc(names, bytes.Equal), listed, nil
}

// overwrite gives a key the value of another, which may be unset. As in Redis, a swap announces nothing.
func overwrite(c *engine.Context, id crdt.KeyID, source *crdt.Key) error {
	t, now := id.Space.Type(), c.Session.Now()
	return c.Session.Write(id, func(k *crdt.Key, change *crdt.Change) error {
		if t != crdt.Redis && source.Exists() {
			return crdt.Transplant(k, change, t, slices.Collect(crdt.Items(source, t)), true)
		} else if t != crdt.Redis {
			crdt.Delete(k, change, t)
			return nil
		}
		if o, value := crdt.Open(k, now), crdt.Open(source, now); value.Kind != crdt.None {
			o.Replace(change, value)
		} else if o.Kind != crdt.None {
			o.Delete(change)
		}
		return nil
	})
}

func swapKey(c *engine.Context, pair [2]int, t crdt.Type, name []byte) error {
	var ids [2]crdt.KeyID
	var values [2]*crdt.Key
	for i, db := range pair {
		ids[i] = crdt.KeyID{Space: crdt.NewSpace(db, t), Name: name}
		k, err := c.Session.Read(ids[i])
		if err != nil {
			return err
		}
		values[i] = k.Clone()
	}
	if err := overwrite(c, ids[0], values[1]); err != nil {
		return err
	}
	return overwrite(c, ids[1], values[0])
}

func swapDatabases(c *engine.Context, args [][]byte) error {
	pair, err := parseSwap(args)
	if err != nil || pair[0] == pair[1] {
		return c.OK(err)
	}
	room := maxSwapped
	for _, t := range crdt.Types() {
		if !t.InDatabase() {
			continue
		}
		names, listed, err := namesIn(c, pair, t, room)
		room -= listed
		for i := 0; i < len(names) && err == nil; i++ {
			err = swapKey(c, pair, t, names[i])
		}
		if err != nil {
			return err
		}
	}
	return c.OK(nil)
}
