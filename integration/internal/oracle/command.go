// Package oracle says what each key must hold, given the commands that a replica
// has and what each of them had seen. It keeps every command for ever and works
// each value out afresh, so it shares no idea with the product but the documented
// meaning of the commands. It imports the standard library only.
package oracle

import (
	"fmt"
	"strconv"
)

// Type is a data type's command word.
type Type string

// The data types.
const (
	Redis   Type = "REDIS"
	GCount  Type = "GCOUNT"
	PNCount Type = "PNCOUNT"
	TReg    Type = "TREG"
	MVReg   Type = "MVREG"
	TLog    Type = "TLOG"
	UJSON   Type = "UJSON"
)

// Verb is a command's second word.
type Verb string

// The verbs that write.
const (
	Inc    Verb = "INC"
	Dec    Verb = "DEC"
	Set    Verb = "SET"
	Ins    Verb = "INS"
	Rm     Verb = "RM"
	Trim   Verb = "TRIM"
	TrimAt Verb = "TRIMAT"
	Clr    Verb = "CLR"
	Del    Verb = "DEL"

	// For Redis keys, beside Set, Inc, Rm and Del.
	Append      Verb = "APPEND"
	SetRange    Verb = "SETRANGE" // at the offset Number
	Expire      Verb = "EXPIRE"   // PERSIST, with no deadline
	ExpireField Verb = "HEXPIRE"  // HPERSIST, with no deadline
	SetBit      Verb = "SETBIT"   // the one at Number, to Value
	PFAdd       Verb = "PFADD"    // of an element that has the rank Amount in the register Number
	Deliver     Verb = "DELIVER"  // to a stream's group; see sequence.go
	Ack         Verb = "XACK"
	Copy        Verb = "COPY"
	Sweep       Verb = "SWEEP"   // of any type
	Wipe        Verb = "FLUSHDB" // of no key; see RecordWipe
)

// Key names a key.
type Key struct {
	DB   int
	Type Type
	Name string
}

func (k Key) String() string { return fmt.Sprintf("%s %d/%s", k.Type, k.DB, Abridge(k.Name)) }

// Leaf is a JSON primitive at a path. Each byte of a path is one name.
type Leaf struct{ Path, JSON string }

// Command is a write, less its key.
type Command struct {
	Verb   Verb
	Number uint64 // a step, a timestamp or a count
	Value  string // for UJSON, a primitive as JSON
	Path   string // or a field, or a member
	Leaves []Leaf // the document of a UJSON SET, relative to Path

	// For Redis keys.
	Kind     Kind
	Amount   float64 // of an increment
	Deadline int64   // in Unix milliseconds, or zero for none
	Clock    Clock
	Level2   bool    // so long strings are written in pieces
	Writer   uint64  // one for each life of a node
	Elements []Item  // of a list: those that it adds, sets or removes, by their names
	Source   *Value  // of a Copy
	Stable   *Writes // of a Sweep: what every member has
}

func (c Command) String() string {
	text := fmt.Sprintf("%s %d %s", c.Verb, c.Number, Abridge(c.Value))
	if c.Clock != (Clock{}) {
		text = fmt.Sprintf("%s %v %d %s%+g until %d, clock %v", c.Verb, c.Kind, c.Number, Abridge(c.Value), c.Amount, c.Deadline, c.Clock)
	}
	if c.Path != "" {
		text += " at " + Abridge(c.Path)
	}
	for _, element := range c.Elements {
		text += " " + element.Field
	}
	for _, leaf := range c.Leaves {
		text += fmt.Sprintf(" %s=%s", leaf.Path, Abridge(leaf.JSON))
	}
	return text
}

// Abridge quotes s, or its start and its length if it is long.
func Abridge(s string) string {
	if len(s) <= 120 {
		return strconv.Quote(s)
	}
	return fmt.Sprintf("%q...(%d bytes)", s[:24], len(s))
}
