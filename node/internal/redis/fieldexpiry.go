package redis

import (
	"cmp"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

// What the commands for the expiry of fields answer for each.
const (
	noSuchField    = -2
	noFieldExpiry  = -1
	fieldUnchanged = 0
	fieldChanged   = 1
	fieldDeleted   = 2
)

var (
	errNoFields     = engine.Failf("Mandatory argument FIELDS is missing or not at the right position")
	errFieldsDiffer = engine.Failf("The `numfields` parameter must match the number of arguments")
	errFieldCount   = engine.Failf("Number of fields must be a positive integer")
)

func fieldExpiryGroup() engine.Group {
	const fields, conditions = " FIELDS numfields field [field ...]", " [NX|XX|GT|LT]"
	const expiries = " [EX seconds] [PX milliseconds] [EXAT unix-time-seconds] [PXAT unix-time-milliseconds]"
	expires := func(name, time string, unit timeUnit, summary string) engine.Row {
		return engine.Row{Name: name, Form: "key " + time + conditions + fields, Keys: engine.OneKey, Traits: writes | compound,
			Agreement: engine.OneWinner, Options: expireFieldsAgreement, Event: "hexpire", Element: wordFromEnd(1), Run: expireFields(strings.ToLower(name), unit), Summary: summary}
	}
	return engine.Group{Name: "hash", Route: engine.ToKeys, Events: pubsub.Hashes, Level: raftfsm.Level2, Rows: []engine.Row{
		expires("HEXPIRE", "seconds", inSeconds, "Sets the time that fields have left."),
		expires("HPEXPIRE", "milliseconds", inMilliseconds, "Sets the time that fields have left."),
		expires("HEXPIREAT", "unix-time-seconds", atSeconds, "Sets the deadline of fields."),
		expires("HPEXPIREAT", "unix-time-milliseconds", atMilliseconds, "Sets the deadline of fields."),
		{Name: "HPERSIST", Form: "key" + fields, Keys: engine.OneKey, Traits: writes | compound, Run: persistFields, Summary: "Takes the expiry of fields away."},
		{Name: "HTTL", Form: "key" + fields, Keys: engine.OneKey, Traits: reads, Element: wordFromEnd(1), Run: fieldsTimeLeft(inSeconds),
			Summary: "Returns the seconds that each field has left; -1 with no expiry, and -2 with no field."},
		{Name: "HPTTL", Form: "key" + fields, Keys: engine.OneKey, Traits: reads, Element: wordFromEnd(1), Run: fieldsTimeLeft(inMilliseconds), Summary: "Is HTTL in milliseconds."},
		{Name: "HEXPIRETIME", Form: "key" + fields, Keys: engine.OneKey, Traits: reads, Element: wordFromEnd(1), Run: fieldsTimeLeft(atSeconds),
			Summary: "Returns each field's deadline in Unix seconds, or as HTTL does."},
		{Name: "HPEXPIRETIME", Form: "key" + fields, Keys: engine.OneKey, Traits: reads, Element: wordFromEnd(1), Run: fieldsTimeLeft(atMilliseconds),
			Summary: "Is HEXPIRETIME in milliseconds."},
		{Name: "HGETEX", Form: "key" + expiries + " [PERSIST]" + fields, Keys: engine.OneKey, Traits: writes | compound, Run: hgetEx,
			Summary: "Returns the values of fields, and changes their expiry."},
		{Name: "HGETDEL", Form: "key" + fields, Keys: engine.OneKey, Traits: writes | compound, Agreement: engine.OneWinner, Event: "hdel", Run: hgetDel,
			Summary: "Returns the values of fields, and removes them."},
		{Name: "HSETEX", Form: "key [NX|XX] [FNX|FXX]" + expiries + " [KEEPTTL] FIELDS numfields field value [field value ...]", Keys: engine.OneKey,
			Traits: adds | compound, Agreement: engine.OneWinner, Options: hsetExAgreement, Event: "hset", Element: wordFromEnd(2), Run: hsetEx,
			Summary: "Stores fields with an expiry: if the key is unset or set, or if none or all of them are."},
	}}
}

// wordFromEnd is the Element of a command whose last field is so many words from its end.
func wordFromEnd(n int) func([][]byte) ([]byte, float64, bool) {
	return func(args [][]byte) ([]byte, float64, bool) { return args[max(len(args)-n, 0)], 0, true }
}

// parseFields reads `FIELDS numfields`, and returns what follows, which is so many fields.
func parseFields(args [][]byte, badCount error) ([][]byte, error) {
	if len(args) < 2 || !engine.Is(args[0], "FIELDS") {
		return nil, errNoFields
	}
	n, err := integerFrom(args[1], 1, badCount)
	if err == nil && len(args)-2 != n {
		err = errFieldsDiffer
	}
	return args[2:], err
}

// fieldDeadline reads a time, which for a field cannot be negative.
func fieldDeadline(c *engine.Context, command string, unit timeUnit, arg []byte) (int64, error) {
	n, err := integer(arg)
	if err != nil {
		return 0, err
	} else if n < 0 {
		return 0, engine.Failf("invalid expire time, must be >= 0")
	}
	deadline, ok := unit.deadline(n, c.NowMs())
	if !ok || deadline > crdt.LastFieldDeadline {
		return 0, errExpireTime(command)
	}
	return max(deadline, 1), nil // zero would mean none
}

// changeFields makes a write for each of some fields, and has each answer for itself.
func changeFields(c *engine.Context, key []byte, names [][]byte, describe func(o *crdt.Object, change *crdt.Change, name []byte)) (err error) {
	c.Out.Array(len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		err = cmp.Or(c.Shrink(key, crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
			describe(o, change, names[i])
			return nil
		}), checkReply(c))
	}
	return err
}

// expireField removes a field whose new deadline has passed.
func expireField(c *engine.Context, o *crdt.Object, change *crdt.Change, name []byte, deadline int64) {
	if deadline <= c.NowMs() {
		o.Remove(change, name)
	} else {
		o.ExpireField(change, name, deadline)
	}
}

// announceExpiry names the event of the calls of expireField that follow.
func announceExpiry(c *engine.Context, deadline int64) {
	c.AsOwn(either(deadline <= c.NowMs(), "hdel", "hexpire"))
}

func expireFieldsAgreement(args [][]byte) engine.Agreement {
	return oneWinnerIf(new(conditions).take(args[2]))
}

func expireFields(command string, unit timeUnit) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		if _, err := c.Open(args[0], crdt.Hash); err != nil {
			return err
		}
		deadline, err := fieldDeadline(c, command, unit, args[1])
		if err != nil {
			return err
		}
		var options conditions
		names, err := parseFields(args[2+btoi(options.take(args[2])):], engine.Failf("Parameter `numFields` should be greater than 0"))
		if err != nil {
			return err
		}
		announceExpiry(c, deadline)
		return changeFields(c, args[0], names, func(o *crdt.Object, change *crdt.Change, name []byte) {
			switch old, present := o.FieldDeadline(name); {
			case !present:
				c.Out.Int(noSuchField)
			case !options.allowDeadline(old, deadline):
				c.Out.Int(fieldUnchanged)
			default:
				expireField(c, o, change, name, deadline)
				c.Out.Int(either[int64](deadline <= c.NowMs(), fieldDeleted, fieldChanged))
			}
		})
	}
}

func persistFields(c *engine.Context, args [][]byte) error {
	if _, err := c.Open(args[0], crdt.Hash); err != nil {
		return err
	}
	names, err := parseFields(args[1:], errFieldCount)
	if err != nil {
		return err
	}
	return changeFields(c, args[0], names, func(o *crdt.Object, change *crdt.Change, name []byte) {
		switch old, present := o.FieldDeadline(name); {
		case !present:
			c.Out.Int(noSuchField)
		case old == 0:
			c.Out.Int(noFieldExpiry)
		default:
			o.ExpireField(change, name, 0)
			c.Out.Int(fieldChanged)
		}
	})
}

func fieldsTimeLeft(unit timeUnit) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		o, err := c.Lookup(args[0], crdt.Hash)
		if err != nil {
			return err
		}
		names, err := parseFields(args[1:], errFieldCount)
		if err != nil {
			return err
		}
		c.Out.Array(len(names))
		for _, name := range names {
			switch deadline, present := o.FieldDeadline(name); {
			case !present:
				c.Out.Int(noSuchField)
			case deadline == 0:
				c.Out.Int(noFieldExpiry)
			default: // unlike a key's, it is rounded up
				c.Out.Int((deadline - unit.base(c.NowMs()) + unit.ms - 1) / unit.ms)
			}
		}
		return nil
	}
}
