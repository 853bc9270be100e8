package raftfsm

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
)

// Level numbers a set of commands, fields, messages and stored formats. A cluster
// uses only those of its own level, and the level rises once every member can
// read the next. That is what lets two releases run side by side.
//
// A struct field that is new in a level says so with a tag, and is left out of
// the JSON while it is zero:
//
//	Dismiss *Dismiss `json:"dismiss,omitempty" level:"2"`
//
// Nothing more is needed. A command that sets such a field, at any depth, is
// refused until the cluster has reached that level.
type Level uint8

// The levels.
const (
	Level1 Level = 1 // release 0.1, which knows nothing of levels
	Level2 Level = 2

	// TopLevel is the highest that this build can read.
	TopLevel = Level2
)

// ActionRaise is the action of a rise of the level in a history.
const ActionRaise = "raise-level"

// BelowLevel refuses a command that needs a higher level than the cluster's.
const BelowLevel Rejection = "the cluster's level is too low"

// Raise moves the cluster to a higher level.
type Raise struct {
	To Level `json:"to"`
	// Pledged holds the ids of the members that have promised never to run below
	// To. The command is refused if another member has joined in the meantime.
	Pledged []string `json:"pledged"`
}

// Level returns the cluster's level.
func (s State) Level() Level { return max(s.RaisedTo, Level1) }

// AtLevel returns a founding state whose cluster begins at that level.
func (s State) AtLevel(level Level) State {
	s.RaisedTo = 0 // level 1 has no field to say so
	if level > Level1 {
		s.RaisedTo = level
	}
	s.Members = slices.Clone(s.Members)
	for i, m := range s.Members {
		s.Members[i] = s.Recordable(m)
	}
	return s
}

func (s *State) raise(raise Raise, by Actor) Rejection {
	if raise.To <= s.Level() {
		return ""
	}
	for _, m := range s.Members {
		if !slices.Contains(raise.Pledged, m.ID) {
			return Changed
		}
	}
	s.record(by, ActionRaise, fmt.Sprintf("rose from level %d to level %d", s.Level(), raise.To))
	s.RaisedTo, s.Revision = raise.To, s.Index
	return ""
}

// Allows reports whether the cluster's level is high enough for a command. A
// command that sets the level is allowed at any.
func (s State) Allows(cmd Command) bool {
	return cmd.Found != nil || cmd.Raise != nil || Needs(cmd) <= s.Level()
}

// Needs returns the lowest level at which all of a value can be read: the highest
// that is declared by any of its fields that are set.
func Needs[T any](value T) Level { return needs(reflect.ValueOf(value)) }

func needs(value reflect.Value) Level {
	level := Level1
	switch value.Kind() {
	case reflect.Uint8:
		if value.Type() == reflect.TypeFor[Level]() { // only a release that has a level may be told of it
			level = max(level, Level(value.Uint()))
		}
	case reflect.Pointer:
		level = needs(value.Elem())
	case reflect.Slice, reflect.Array:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			break // plain bytes have no fields
		}
		for i := range value.Len() {
			level = max(level, needs(value.Index(i)))
		}
	case reflect.Map:
		for _, element := range value.Seq2() {
			level = max(level, needs(element))
		}
	case reflect.Struct:
		for _, field := range fieldsOf(value.Type()) {
			if content := value.Field(field.index); !omitted(content) {
				level = max(level, field.level, needs(content))
			}
		}
	}
	return level
}

// leveledField is an exported field of a struct, and the level that it declares.
type leveledField struct {
	index int
	level Level
}

// knownFields holds the result of fieldsOf by type. To read the tags again would take longer than to apply the command.
var knownFields sync.Map

func fieldsOf(structure reflect.Type) (fields []leveledField) {
	if known, ok := knownFields.Load(structure); ok {
		return known.([]leveledField)
	}
	for field := range structure.Fields() {
		if field.IsExported() {
			fields = append(fields, leveledField{field.Index[0], declaredLevel(field)})
		}
	}
	knownFields.Store(structure, fields)
	return fields
}

// omitted reports whether a field holds nothing for a reader to miss.
func omitted(content reflect.Value) bool {
	if content.Kind() == reflect.Slice || content.Kind() == reflect.Map {
		return content.Len() == 0
	}
	return content.IsZero()
}

func declaredLevel(field reflect.StructField) Level {
	level, _ := strconv.ParseUint(field.Tag.Get("level"), 10, 8) // a test checks the tags
	return max(Level(level), Level1)
}
