package admin

import "strings"

// Severity says how soon a problem needs an operator.
type Severity string

// The severities.
const (
	// Critical means that data, a backup or a DR copy is being lost or refused now.
	Critical Severity = "critical"
	// Warning means that the cluster does its work, but with less in reserve.
	Warning Severity = "warning"
)

// Problem is something an operator should act on. docs/reference/monitoring.md lists the codes.
type Problem struct {
	Code     string   `json:"code"` // never changes, unlike the words
	Severity Severity `json:"severity"`
	Member   string   `json:"member,omitempty"` // the name of the node that it is about, if any
	Tag      string   `json:"tag,omitempty"`    // the backup or DR tag that it is about, if any

	What     string    `json:"what"` // the cause
	Next     string    `json:"next"` // the next step, in plain words
	Commands []Command `json:"commands,omitempty"`

	// Unfit means that Member should get no clients, so its /readyz fails.
	Unfit bool `json:"unfit,omitempty"`
	// ID names this occurrence for `sluice node admin dismiss`. It is empty if the
	// problem can only be mended.
	ID string `json:"id,omitempty"`
}

// Command is a line that an operator can copy into a shell.
type Command struct {
	To  string `json:"to"` // what it does, worded to follow "to"
	Run string `json:"run"`
}

// Advice is the next step and the commands, on one line.
func (p Problem) Advice() string {
	parts := []string{p.Next}
	for _, command := range p.Commands {
		parts = append(parts, "to "+command.To+", run `"+command.Run+"`")
	}
	return strings.Join(parts, "; ")
}

// String is the whole problem on one line, for a log or an error.
func (p Problem) String() string { return p.What + "; " + p.Advice() }

// Dismiss is the request of SYSTEM PROBLEMS DISMISS, whose reply is the Problem.
type Dismiss struct {
	ID string `json:"id"`
}
