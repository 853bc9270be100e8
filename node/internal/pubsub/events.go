package pubsub

import (
	"strconv"
	"strings"
)

// Events is a set of classes of keyspace notifications, and of the two ways to send them. The bits are stored.
type Events uint16

// eventLetters has the letter of each bit, in the order in which Redis prints them.
const eventLetters = "g$lshzxetdnKEm"

// The bits.
const (
	Generic Events = 1 << iota
	Strings
	Lists
	Sets
	Hashes
	SortedSets
	Expired
	evicted
	Streams
	modules
	NewKeys
	byKey
	byEvent
	Misses

	allClasses = NewKeys - 1 // the letter A
)

// ParseEvents reads a value of notify-keyspace-events.
func ParseEvents(letters string) (e Events, ok bool) {
	for _, letter := range letters {
		switch bit := strings.IndexRune(eventLetters, letter); {
		case letter == 'A':
			e |= allClasses
		case bit < 0:
			return 0, false
		default:
			e |= 1 << bit
		}
	}
	return e, true
}

// String is the reverse of ParseEvents.
func (e Events) String() (letters string) {
	if e&allClasses == allClasses {
		letters, e = "A", e&^allClasses
	}
	for bit, letter := range eventLetters {
		if e>>bit&1 != 0 {
			letters += string(letter)
		}
	}
	return letters
}

// Event is something that has happened to a key.
type Event struct {
	Class Events
	Name  string
}

// Notify adds the messages that e asks for. once is as in a Message.
func (e Events) Notify(b Batch, event Event, db int, key []byte, once uint64) Batch {
	if e&event.Class == 0 {
		return b
	}
	channel := func(prefix string, rest []byte) []byte {
		return append(append(strconv.AppendInt([]byte(prefix), int64(db), 10), "__:"...), rest...)
	}
	if e&byKey != 0 {
		b = b.Add(Message{Channel: channel("__keyspace@", key), Text: []byte(event.Name), Once: once})
	}
	if e&byEvent != 0 {
		b = b.Add(Message{Channel: channel("__keyevent@", []byte(event.Name)), Text: key, Once: once})
	}
	return b
}

// The events that the sweep causes, as well as commands.
var (
	Expiry      = Event{Expired, "expired"} // a key's deadline has passed
	FieldExpiry = Event{Hashes, "hexpired"} // those of some fields have
	Deletion    = Event{Generic, "del"}
)

// Eviction is the event of a key that --maxmemory-policy has deleted.
var Eviction = Event{evicted, "evicted"}
