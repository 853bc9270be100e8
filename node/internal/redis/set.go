package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// setOptions is the options of SET and GETEX.
type setOptions struct {
	nx, xx, get bool
	keep        bool // KEEPTTL, or PERSIST for GETEX
	unit        timeUnit
	expiry      []byte   // nil if none was given
	ifEqual     [][]byte // the value that the key must have, or none
}

// parseSetOptions allows an option twice, as Redis does, but not two that conflict.
func parseSetOptions(args [][]byte, getEx bool) (o setOptions, err error) {
	for ; len(args) > 0; args = args[1:] {
		word, unit := args[0], unitNamed(args[0])
		switch {
		case engine.Is(word, "NX") && !getEx && !o.xx && o.ifEqual == nil:
			o.nx = true
		case engine.Is(word, "XX") && !getEx && !o.nx && o.ifEqual == nil:
			o.xx = true
		case engine.Is(word, "IFEQ") && !getEx && len(args) > 1 && !o.conditional():
			o.ifEqual, args = args[1:2], args[1:]
		case engine.Is(word, "GET") && !getEx:
			o.get = true
		case engine.Is(word, either(getEx, "PERSIST", "KEEPTTL")) && o.unit.ms == 0:
			o.keep = true
		case unit.ms != 0 && len(args) > 1 && !o.keep && (o.unit.ms == 0 || o.unit == unit):
			o.unit, o.expiry, args = unit, args[1], args[1:]
		default:
			return o, engine.ErrSyntax
		}
	}
	return o, nil
}

func (o setOptions) conditional() bool { return o.nx || o.xx || o.ifEqual != nil }

// deadline returns the expiry that the options give, or zero.
func (o setOptions) deadline(c *engine.Context, command string) (int64, error) {
	if o.unit.ms == 0 {
		return 0, nil
	}
	n, err := integer(o.expiry)
	if err != nil {
		return 0, err
	}
	deadline, ok := o.unit.deadline(n, c.NowMs())
	if n <= 0 || !ok {
		return 0, errExpireTime(command)
	}
	return deadline, nil
}

// storeString reports whether the options let the value be stored. With GET it replies with the old one.
func storeString(c *engine.Context, name, text []byte, options setOptions, command string) (stored bool, err error) {
	deadline, err := options.deadline(c, command)
	if err != nil {
		return false, err
	}
	err = c.Change(name, either(options.get || options.ifEqual != nil, crdt.String, engine.AnyKind), func(o *crdt.Object, change *crdt.Change) error {
		if options.get {
			replyText(c, o)
		}
		stored = either(o.Kind == crdt.None, !options.xx, !options.nx) && (options.ifEqual == nil || hasValue(o, options.ifEqual[0]))
		switch {
		case !stored:
		case options.keep:
			o.Rewrite(change, text)
		case deadline != 0 && deadline < c.NowMs():
			o.Delete(change)
		default:
			o.Set(change, text, deadline)
		}
		return nil
	})
	if stored && deadline != 0 && deadline >= c.NowMs() {
		c.Announce(gotExpiry, name)
	}
	return stored, err
}

// storePlain is storeString with no options.
func storePlain(c *engine.Context, name, text []byte) error {
	return c.Change(name, engine.AnyKind, func(o *crdt.Object, change *crdt.Change) error {
		o.Set(change, text, 0)
		return nil
	})
}

func set(c *engine.Context, args [][]byte) error {
	if len(args) == 2 {
		return c.OK(storePlain(c, args[0], args[1]))
	}
	options, err := parseSetOptions(args[2:], false)
	if err != nil {
		return err
	}
	switch stored, err := storeString(c, args[0], args[1], options, "set"); {
	case err != nil || options.get:
		return err
	case stored:
		c.Out.OK()
	default:
		c.Out.Null()
	}
	return nil
}

func setNX(c *engine.Context, args [][]byte) error {
	stored, err := storeString(c, args[0], args[1], setOptions{nx: true}, "")
	return replyCount(c, btoi(stored), err)
}

func setExpiring(command string, unit timeUnit) engine.Handler {
	return func(c *engine.Context, args [][]byte) error {
		_, err := storeString(c, args[0], args[2], setOptions{unit: unit, expiry: args[1]}, command)
		return c.OK(err)
	}
}

func getSet(c *engine.Context, args [][]byte) error {
	_, err := storeString(c, args[0], args[1], setOptions{get: true}, "")
	return err
}

func mset(c *engine.Context, args [][]byte) error { return c.OK(storeAll(c, args)) }

func storeAll(c *engine.Context, pairs [][]byte) (err error) {
	if len(pairs)%2 != 0 {
		return engine.ErrArity
	}
	for ; len(pairs) > 0 && err == nil; pairs = pairs[2:] {
		c.AsOwn("set") // also for a key that comes twice
		err = storePlain(c, pairs[0], pairs[1])
	}
	return err
}

func msetNX(c *engine.Context, args [][]byte) error {
	for i := 0; i < len(args) && len(args)%2 == 0; i += 2 {
		if o, err := c.Open(args[i], engine.AnyKind); err != nil || o.Kind != crdt.None {
			return replyCount(c, 0, err)
		}
	}
	return replyCount(c, 1, storeAll(c, args))
}

func getEx(c *engine.Context, args [][]byte) error {
	options, err := parseSetOptions(args[1:], true)
	if err != nil {
		return err
	}
	return c.Shrink(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		replyText(c, o)
		if o.Kind == crdt.None {
			return nil
		}
		deadline, err := options.deadline(c, "getex")
		if deadline != 0 {
			expireAt(c, o, change, deadline)
		} else if options.keep && o.Deadline != 0 {
			c.As(pubsub.Event{Class: pubsub.Generic, Name: "persist"})
			o.Expire(change, 0)
		}
		return err
	})
}
