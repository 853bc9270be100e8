package admin

import (
	"errors"
	"fmt"
)

// Code is the first word of an error reply.
type Code string

// The codes of a node's refusals. Some are Redis's own.
const (
	Failed      Code = "ERR"
	NotAllowed  Code = "NOTALLOWED"  // a member has not opted in; nothing happened
	Unavailable Code = "UNAVAILABLE" // a quorum or a member is out of reach; nothing happened
	Unconfirmed Code = "UNCONFIRMED" // it happened, or may have, but not every member has said so
	RateLimited Code = "RATELIMITED" // too soon after the last one; nothing happened
	Loading     Code = "LOADING"     // the node has not joined, or is reloading
	Fenced      Code = "FENCED"      // the node keeps its data but may not serve it
	ReadOnly    Code = "READONLY"    // the cluster is a DR destination
	DiskFull    Code = "DISKFULL"
	OutOfMemory Code = "OOM"
	IOError     Code = "IOERR" // stored data could not be read or written
)

// Error is a refusal or failure in the form a client sees.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"` // one line: the cause, then the way out
}

// Errorf words an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Code) + " " + e.Message }

// Reason is an error's text without its code.
func Reason(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Message
	}
	return err.Error()
}

// Refused reports whether err says that a request certainly had no effect.
func Refused(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code != Unconfirmed
}
