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
	Path   string
	Leaves []Leaf // the document of a UJSON SET, relative to Path
}

func (c Command) String() string {
	text := fmt.Sprintf("%s %d %s", c.Verb, c.Number, Abridge(c.Value))
	if c.Path != "" {
		text += " at " + c.Path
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
