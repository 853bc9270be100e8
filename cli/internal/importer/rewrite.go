package importer

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// timeUnit is one of the four ways to give an expiry.
type timeUnit struct {
	ms       int64 // in one unit
	absolute bool
}

var timeUnits = map[string]timeUnit{
	"EX": {1000, false}, "EXPIRE": {1000, false}, "HEXPIRE": {1000, false}, "SETEX": {1000, false},
	"PX": {1, false}, "PEXPIRE": {1, false}, "HPEXPIRE": {1, false}, "PSETEX": {1, false},
	"EXAT": {1000, true}, "EXPIREAT": {1000, true}, "HEXPIREAT": {1000, true},
	"PXAT": {1, true}, "PEXPIREAT": {1, true}, "HPEXPIREAT": {1, true},
}

// rewriter turns the writes that a source has made into commands that have the same effect on Sluice.
// It holds their deadlines, and takes out conditions which the source has found to be true.
type rewriter struct{ holder }

// deadline reads an expiry. One that is relative, as servers before Redis 7 send them, counts from now.
func (u timeUnit) deadline(word []byte) (int64, error) {
	n, err := strconv.ParseInt(string(word), 10, 64)
	if err != nil {
		return 0, errProtocol
	}
	var base int64
	if !u.absolute {
		base = time.Now().UnixMilli()
	}
	return base + min(max(n, 0), (math.MaxInt64-base)/u.ms)*u.ms, nil
}

func (r *rewriter) keyDeadline(u timeUnit, word []byte) ([]byte, error) {
	deadline, err := u.deadline(word)
	return r.key(deadline), err
}

func (r *rewriter) fieldDeadline(u timeUnit, word []byte) ([]byte, error) {
	deadline, err := u.deadline(word)
	return r.field(deadline), err
}

// leastWords is how long each command that rewrite looks into must be.
var leastWords = map[string]int{
	"SET": 3, "SETEX": 4, "PSETEX": 4, "MSETEX": 4, "HSETEX": 6, "XADD": 5, "XTRIM": 4,
	"EXPIRE": 3, "PEXPIRE": 3, "EXPIREAT": 3, "PEXPIREAT": 3, "HEXPIRE": 6, "HPEXPIRE": 6, "HEXPIREAT": 6, "HPEXPIREAT": 6,
}

// rewrite gives send the commands for one write, whose name is in upper case. It may change c.
func (r *rewriter) rewrite(name string, c command, send func(name string, arguments ...[]byte) error) (err error) {
	if len(c) < leastWords[name] {
		return errProtocol
	}
	switch name {
	case "SET":
		c, err = rewriteOptions(c, 3, r.keyDeadline)
	case "SETEX", "PSETEX":
		c[2], err = r.keyDeadline(timeUnits[name], c[2])
		name, c = "SET", command{nil, c[1], c[3], []byte("PXAT"), c[2]}
	case "MSETEX":
		return r.setEach(c, send)
	case "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT":
		c[2], err = r.keyDeadline(timeUnits[name], c[2])
		name, c = "PEXPIREAT", c[:3]
	case "HEXPIRE", "HPEXPIRE", "HEXPIREAT", "HPEXPIREAT": // a condition stays, since it may have held for only some fields
		c[2], err = r.fieldDeadline(timeUnits[name], c[2])
		name = "HPEXPIREAT"
	case "HSETEX":
		c, err = rewriteOptions(c, 2, r.fieldDeadline)
	case "SETNX":
		name = "SET"
	case "HSETNX":
		name = "HSET"
	case "XADD", "XTRIM":
		c = withoutLimit(c)
	case "FUNCTION":
		if c.is(1, "LOAD") && len(c) == 3 {
			c = command{nil, c[1], []byte("REPLACE"), c[2]}
		}
	}
	if err != nil {
		return err
	}
	return send(name, c[1:]...)
}

// rewriteOptions does those of SET and its kin, which begin at some word, and end with the command or at FIELDS.
func rewriteOptions(c command, first int, hold func(timeUnit, []byte) ([]byte, error)) (command, error) {
	kept, i := c[:first], first
	for ; i < len(c) && !c.is(i, "FIELDS"); i++ {
		unit, isExpiry := timeUnits[strings.ToUpper(string(c[i]))]
		switch {
		case isExpiry && i+1 < len(c):
			i++
			deadline, err := hold(unit, c[i])
			if err != nil {
				return nil, err
			}
			kept = append(kept, []byte("PXAT"), deadline)
		case c.is(i, "IFEQ", "IFNE", "IFDEQ", "IFDNE") && i+1 < len(c):
			i++
		case !c.is(i, "NX", "XX", "FNX", "FXX", "GET"):
			kept = append(kept, c[i])
		}
	}
	return append(kept, c[i:]...), nil
}

// setEach turns Valkey's MSETEX into a SET for each key.
func (r *rewriter) setEach(c command, send func(string, ...[]byte) error) error {
	n, err := strconv.Atoi(string(c[1]))
	if err != nil || n < 1 || n > (len(c)-2)/2 {
		return errProtocol
	}
	options, err := rewriteOptions(c[2+2*n:], 0, r.keyDeadline)
	for i := 0; i < n && err == nil; i++ {
		err = send("SET", slices.Concat(c[2+2*i:4+2*i], options)...)
	}
	return err
}

// withoutLimit takes LIMIT out of an XADD or an XTRIM. The source has made the threshold exact, and leaves the limit in for its replicas to ignore.
func withoutLimit(c command) command {
	for i := 2; c.is(i, "NOMKSTREAM", "MAXLEN", "MINID", "LIMIT"); i++ {
		switch {
		case c.is(i, "LIMIT"):
			return slices.Delete(c, i, min(i+2, len(c)))
		case c.is(i, "NOMKSTREAM"):
		case c.is(i+1, "=", "~"):
			i += 2
		default:
			i++
		}
	}
	return c
}
