package command

import (
	"github.com/sluicedb/sluice/crdt"
)

// setOptions is the options of SET and GETEX.
type setOptions struct {
	nx, xx, get bool
	keep        bool // KEEPTTL, or PERSIST for GETEX
	unit        timeUnit
	expiry      []byte // nil if none was given
}

// parseSetOptions allows an option twice, as Redis does, but not two that conflict.
func parseSetOptions(args [][]byte, getEx bool) (o setOptions, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch word, unit := args[0], unitNamed(args[0]); {
		case is(word, "NX") && !getEx && !o.xx:
			o.nx = true
		case is(word, "XX") && !getEx && !o.nx:
			o.xx = true
		case is(word, "GET") && !getEx:
			o.get = true
		case is(word, either(getEx, "PERSIST", "KEEPTTL")) && o.unit.ms == 0:
			o.keep = true
		case unit.ms != 0 && len(args) > 1 && !o.keep && (o.unit.ms == 0 || o.unit == unit):
			o.unit, o.expiry, args = unit, args[1], args[1:]
		default:
			return o, errSyntax
		}
	}
	return o, nil
}

// deadline returns the expiry that the options give, or zero.
func (o setOptions) deadline(c *Client, command string) (int64, error) {
	if o.unit.ms == 0 {
		return 0, nil
	}
	n, err := integer(o.expiry)
	if err != nil {
		return 0, err
	}
	deadline, ok := o.unit.deadline(n, c.nowMs())
	if n <= 0 || !ok {
		return 0, errExpireTime(command)
	}
	return deadline, nil
}

// store reports whether the options let the value be stored. With GET it replies with the old one.
func (c *Client) store(name, text []byte, options setOptions, command string) (stored bool, err error) {
	deadline, err := options.deadline(c, command)
	if err != nil {
		return false, err
	}
	err = c.change(name, either(options.get, crdt.String, anyKind), func(o *crdt.Object, change *crdt.Change) error {
		if options.get {
			c.text(o)
		}
		switch stored = either(o.Kind == crdt.None, !options.xx, !options.nx); {
		case !stored:
		case options.keep:
			o.Rewrite(change, text)
		case deadline != 0 && deadline < c.nowMs():
			o.Delete(change)
		default:
			o.Set(change, text, deadline)
		}
		return nil
	})
	return stored, err
}

func set(c *Client, args [][]byte) error {
	options, err := parseSetOptions(args[2:], false)
	if err != nil {
		return err
	}
	switch stored, err := c.store(args[0], args[1], options, "set"); {
	case err != nil || options.get:
		return err
	case stored:
		c.out.OK()
	default:
		c.out.Null()
	}
	return nil
}

func setNX(c *Client, args [][]byte) error {
	stored, err := c.store(args[0], args[1], setOptions{nx: true}, "")
	return c.count(btoi(stored), err)
}

func setExpiring(command string, unit timeUnit) handler {
	return func(c *Client, args [][]byte) error {
		_, err := c.store(args[0], args[2], setOptions{unit: unit, expiry: args[1]}, command)
		return c.ok(err)
	}
}

func getSet(c *Client, args [][]byte) error {
	_, err := c.store(args[0], args[1], setOptions{get: true}, "")
	return err
}

func mset(c *Client, args [][]byte) error { return c.ok(c.storeAll(args)) }

func (c *Client) storeAll(pairs [][]byte) (err error) {
	if len(pairs)%2 != 0 {
		return errArity
	}
	for ; len(pairs) > 0 && err == nil; pairs = pairs[2:] {
		_, err = c.store(pairs[0], pairs[1], setOptions{}, "")
	}
	return err
}

func msetNX(c *Client, args [][]byte) error {
	for i := 0; i < len(args) && len(args)%2 == 0; i += 2 {
		if o, err := c.open(args[i], anyKind); err != nil || o.Kind != crdt.None {
			return c.count(0, err)
		}
	}
	return c.count(1, c.storeAll(args))
}

func getEx(c *Client, args [][]byte) error {
	options, err := parseSetOptions(args[1:], true)
	if err != nil {
		return err
	}
	return c.shrink(args[0], crdt.String, func(o *crdt.Object, change *crdt.Change) error {
		if c.text(o); o.Kind == crdt.None {
			return nil
		}
		deadline, err := options.deadline(c, "getex")
		if deadline != 0 {
			c.expireAt(o, change, deadline)
		} else if options.keep && o.Deadline != 0 {
			o.Expire(change, 0)
		}
		return err
	})
}
