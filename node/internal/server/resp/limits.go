package resp

import "errors"

// Limits bound one command.
type Limits struct {
	Args         int
	ArgBytes     int
	CommandBytes int // all arguments together
	InlineBytes  int
	Scope        string // ends the message when a limit is hit
}

// DefaultLimits apply to a client that may run commands.
func DefaultLimits() Limits {
	return Limits{Args: 1_000_000, ArgBytes: 64 << 20, CommandBytes: 256 << 20, InlineBytes: 64 << 10}
}

// UnauthenticatedLimits leave room for HELLO and AUTH, and little else.
func UnauthenticatedLimits() Limits {
	return Limits{Args: 10, ArgBytes: 16 << 10, CommandBytes: 32 << 10, InlineBytes: 16 << 10, Scope: " before authentication"}
}

// ProtocolError reports input after which the start of the next command is
// unknown, so the connection cannot go on.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// ErrHTTP reports an HTTP request. A web page can make a browser send one to
// loopback, and its body would otherwise run as inline commands.
var ErrHTTP = errors.New("HTTP request on the client port")
