package redis

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/pubsub"
)

// fieldOptions is the arguments of HGETEX and HSETEX.
type fieldOptions struct {
	setOptions // nx and xx are about the key
	fnx, fxx   bool
	fields     [][]byte // each with its value, for HSETEX
}

// These commands are Valkey's, and word their errors as it does.
var errValkeyFieldCount = engine.Failf("numfields should be greater than 0 and match the provided number of fields")

// parseCountedFields reads `numfields`, and returns what follows, which is so many groups of width words.
func parseCountedFields(args [][]byte, width int) ([][]byte, error) {
	n, err := integer(args[0])
	if rest := len(args) - 1; err == nil && (n == 0 || rest%width != 0 || int64(rest/width) != n) {
		err = errValkeyFieldCount
	}
	return args[1:], err
}

func parseFieldOptions(args [][]byte, getEx bool) (o fieldOptions, err error) {
	end := slices.IndexFunc(args[:len(args)-1], func(word []byte) bool { return engine.Is(word, "FIELDS") })
	if end < 0 {
		return o, errValkeyFieldCount
	}
	var options [][]byte // those that SET has too
	for i, word := range args[:end] {
		fnx, fxx := engine.Is(word, "FNX"), engine.Is(word, "FXX")
		if isTime := i > 0 && unitNamed(args[i-1]).ms != 0; getEx || isTime || !fnx && !fxx {
			options = append(options, word)
		} else {
			o.fnx, o.fxx = o.fnx || fnx, o.fxx || fxx
		}
	}
	o.setOptions, err = parseSetOptions(options, getEx)
	if err != nil || o.get || o.ifEqual != nil || o.fnx && o.fxx {
		return o, engine.ErrSyntax
	}
	o.fields, err = parseCountedFields(args[end+1:], either(getEx, 1, 2))
	return o, err
}

// deadline returns the expiry that the options give, or zero.
func (o *fieldOptions) deadline(c *engine.Context, command string) (int64, error) {
	if o.unit.ms == 0 {
		return 0, nil
	}
	if n, ok := crdt.ParseInt(o.expiry); ok && n < 0 {
		return 0, errExpireTime(command)
	}
	return fieldDeadline(c, command, o.unit, o.expiry)
}

// allow reports whether the conditions of an HSETEX on its fields hold.
func (o *fieldOptions) allow(hash *crdt.Object) bool {
	for i := 0; i < len(o.fields) && (o.fnx || o.fxx); i += 2 {
		if hash.Has(o.fields[i]) != o.fxx {
			return false
		}
	}
	return true
}

func hgetEx(c *engine.Context, args [][]byte) error {
	options, err := parseFieldOptions(args[1:], true)
	if err != nil {
		return err
	}
	if _, err := c.Open(args[0], crdt.Hash); err != nil {
		return err
	}
	deadline, err := options.deadline(c, "hgetex")
	if err != nil {
		return err
	}
	announceExpiry(c, deadline)
	if options.keep {
		c.AsOwn("hpersist")
	}
	return changeFields(c, args[0], options.fields, func(o *crdt.Object, change *crdt.Change, name []byte) {
		replyField(c, o, name)
		if old, present := o.FieldDeadline(name); present && deadline != 0 {
			expireField(c, o, change, name, deadline)
		} else if options.keep && old != 0 {
			o.ExpireField(change, name, 0)
		}
	})
}

func hgetDel(c *engine.Context, args [][]byte) error {
	names, err := parseCountedFields(args[2:], 1)
	if err == nil && !engine.Is(args[1], "FIELDS") {
		err = errNoFields
	}
	if err != nil {
		return err
	}
	return changeFields(c, args[0], names, func(o *crdt.Object, change *crdt.Change, name []byte) {
		replyField(c, o, name)
		o.Remove(change, name)
	})
}

func hsetExAgreement(args [][]byte) engine.Agreement {
	o, err := parseFieldOptions(args[1:], false)
	return oneWinnerIf(err == nil && (o.nx || o.xx || o.fnx || o.fxx))
}

func hsetEx(c *engine.Context, args [][]byte) error {
	options, err := parseFieldOptions(args[1:], false)
	if err != nil {
		return err
	}
	hash, err := c.Open(args[0], crdt.Hash)
	if err != nil || either(hash.Kind == crdt.None, options.xx, options.nx) {
		return replyCount(c, 0, err)
	}
	deadline, err := options.deadline(c, "hsetex")
	if err != nil || !options.allow(hash) {
		return replyCount(c, 0, err)
	}
	passed := deadline != 0 && deadline <= c.NowMs()
	if passed {
		c.AsOwn("hdel")
	}
	for pairs := options.fields; len(pairs) > 0 && err == nil; pairs = pairs[2:] {
		err = c.Change(args[0], crdt.Hash, func(o *crdt.Object, change *crdt.Change) error {
			if options.keep {
				deadline, _ = o.FieldDeadline(pairs[0])
			}
			if passed {
				o.Remove(change, pairs[0])
			} else {
				o.SetFieldUntil(change, pairs[0], pairs[1], deadline)
			}
			return nil
		})
	}
	if options.unit.ms != 0 && !passed {
		c.Announce(pubsub.Event{Class: pubsub.Hashes, Name: "hexpire"}, args[0])
	}
	return replyCount(c, 1, err)
}
