package engine

import (
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/pubsub"
	"github.com/sluicedb/sluice/raftfsm"
)

// Handler writes a command's reply, or returns an error. It gets the words
// after the command's name, which last only for the call.
type Handler func(c *Context, args [][]byte) error

// Row is all that is declared about a command. Dispatch, arity, permissions, COMMAND,
// HELP and the reference page follow from it.
type Row struct {
	Name    string // one word, or a parent's and a subcommand's
	Form    string // the words after the name, as people read them; see parseForm
	Keys    Keys
	Route   Route         // zero means its group's
	Level   raftfsm.Level // the cluster level that brings it; zero means any
	Traits  Trait
	Run     Handler
	Summary string

	// Agreement is what the command needs in an ordered database. If that depends on its options,
	// it is the most that it can need, and Options says what one call does.
	Agreement Agreement
	Options   func(args [][]byte) Agreement
	// Plan corrects what an atomic step expects of the command, if Keys cannot say it all.
	Plan func(step *Plan, args [][]byte)
	// Event is the keyspace notification of its writes. Empty means its own name.
	Event string
	// Wait returns what a call waits for, or nil if it does not, or if its arguments are wrong.
	Wait func(args [][]byte) *Wait
	// Refers is nil for most commands.
	Refers Referrer
	// Element returns the element and the score that the words after the key name. It is
	// only for speed, and only for a command whose first such word is not the element.
	Element func(args [][]byte) (name []byte, score float64, ok bool)
}

// Group is one section of the table, and of the reference page. Groups of the same name are one.
type Group struct {
	Name    string
	Summary string
	Route   Route         // of the rows that have none
	Traits  Trait         // added to every row's
	KeyType crdt.Type     // of the keys that the rows name
	Events  pubsub.Events // the class of the rows' keyspace notifications
	Level   raftfsm.Level // of the rows that have none
	Rows    []Row
}

// Route is where a command gets its answer.
type Route uint8

// The routes.
const (
	// Here is answered by the node that was asked, from its own state or its whole keyspace.
	Here Route = iota + 1
	// ToKeys uses only the keys that it names, so it can run wherever those are served.
	ToKeys
	// ToMembers asks or waits for other members, and so is always Blocking.
	ToMembers
)

// Trait is something the table says about a command.
type Trait uint

// The traits.
const (
	Reads           Trait = 1 << iota // it reads keys through the session
	Writes                            // it changes keys through the session
	Grows                             // it is refused when memory or disk is short
	Compound                          // it makes several calls of the session, which must be one step
	OnceForEach                       // it is Compound only because it writes once for each element, so its shortest form is not
	Blocking                          // it may wait for other nodes or for a timer
	AdminOnly                         // it needs the user admin
	Governs                           // it changes members, streams, backups or DR, or stops the node
	TakesOperation                    // its first argument chooses one of its Operations
	BeforeAuth                        // it needs no password
	WhileLoading                      // it is answered while the node reads its data at a start
	AnyArgs                           // it takes more words than its form shows
	Immediate                         // MULTI does not queue it
	RunsOthers                        // it is EXEC, whose Way is that of the commands that it runs
	AsksNode                          // it reports the node's figures, which cannot be had during an atomic step
	RunsScript                        // it is about scripts, and so is not for them. If it is Compound, it may use any key
	Harmless                          // a script may call it, although it uses no key
	Publishes                         // it sends a message
	WhileSubscribed                   // a subscriber may call it in RESP2
	Secret                            // its arguments may hold a password, and are never shown
	Peeks                             // looking at its keys is no use of them, as far as eviction goes
	Jylis                             // bad arguments get BADCOMMAND, with the right form
)

// Has reports whether the command has any of the traits.
func (r *Row) Has(traits Trait) bool { return r.Traits&traits != 0 }

// onlyReads reports whether the command does no more than read the keys that it names.
func (r *Row) onlyReads() bool {
	return r.Traits&(Reads|Writes|RunsScript|AdminOnly) == Reads && r.Route == ToKeys
}

// Quick reports whether the command waits only where its session does. A Runner that may not wait can then try it.
func (r *Row) Quick() bool { return r.Route == ToKeys }

// ID is the name as Redis spells it in replies, such as client|setname.
func (r *Row) ID() string { return strings.ToLower(strings.ReplaceAll(r.Name, " ", "|")) }

// Usage is the name and the form.
func (r *Row) Usage() string { return strings.TrimSpace(r.Name + " " + r.Form) }

// nameWords is how many words the name has.
func (r *Row) nameWords() int { return 1 + strings.Count(r.Name, " ") }
