package engine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/storage"
)

const codeBadCommand admin.Code = "BADCOMMAND"

// Texts that clients match on are Redis's, letter for letter.
var (
	ErrSyntax     = Failf("syntax error")
	ErrNotInteger = Failf("%v", crdt.ErrNotInteger)
	ErrArity      = BadArgument("wrong number of arguments")
)

// BadArgument says what is wrong with a command. The reply adds its right form.
type BadArgument string

func (e BadArgument) Error() string { return string(e) }

// UnknownOption is the BadArgument for a word that the command does not take.
func UnknownOption(arg []byte) error {
	return BadArgument(fmt.Sprintf("unknown option '%s'", Excerpt(arg)))
}

// Failf returns an error with the code ERR.
func Failf(format string, args ...any) error { return admin.Errorf(admin.Failed, format, args...) }

// Limit marks an error as a limit of Sluice on a command that Redis would have run. It fails the whole of a transaction that writes.
func Limit(err error) error { return limitError{err} }

type limitError struct{ error }

func (e limitError) Unwrap() error { return e.error }

// UnknownCommand is the error line for words that Find knows no command for.
func UnknownCommand(words [][]byte) string {
	const quoted = 128 // bytes of arguments, as in Redis
	if reason, known := lacking(Excerpt(words[0])); known {
		return fmt.Sprintf("ERR unknown command '%s': %s", words[0], reason)
	}
	var args []byte
	for _, arg := range words[1:] {
		if len(args) >= quoted {
			break
		}
		arg = CString(arg)
		args = fmt.Appendf(args, "'%s' ", arg[:min(len(arg), quoted-len(args))])
	}
	return fmt.Sprintf("ERR unknown command '%s', with args beginning with: %s", Excerpt(words[0]), args)
}

func unknownSubcommand(parent *Command, args [][]byte) error {
	switch {
	case len(args) == 0:
		return ErrArity
	case parent.Has(Jylis):
		return BadArgument(fmt.Sprintf("unknown operation '%s'", Excerpt(args[0])))
	}
	if reason, known := lacking(parent.Name + " " + Excerpt(args[0])); known {
		return Failf("unknown subcommand '%s': %s", args[0], reason)
	}
	return Failf("unknown subcommand '%s'. Try %s HELP.", Excerpt(CString(args[0])), parent.Name)
}

// UnknownOutcome is the error line for a write whose batch could not be committed.
func UnknownOutcome(cause error) string {
	return fmt.Sprintf("%s the outcome of this write is unknown, so check before repeating it: %v", admin.IOError, cause)
}

// Explain turns any error of the command into its reply, with a code.
func (cmd *Command) Explain(err error) *admin.Error {
	var reply *admin.Error
	var bad BadArgument
	code, message := admin.Failed, err.Error()
	switch {
	case errors.As(err, &reply):
		return reply
	case errors.As(err, &bad) && cmd.Has(Jylis):
		code, message = codeBadCommand, message+"; expected "+strings.Join(cmd.usages(), " | ")
	case errors.Is(err, ErrArity):
		message = fmt.Sprintf("wrong number of arguments for '%s' command", cmd.ID())
	case errors.Is(err, storage.ErrOutOfMemory):
		code = admin.OutOfMemory
	case errors.Is(err, storage.ErrDiskFull):
		code = admin.DiskFull
	case errors.Is(err, storage.ErrLoading), errors.Is(err, storage.ErrClosed), errors.Is(err, storage.ErrEnded):
		code = admin.Loading
	case errors.Is(err, storage.ErrTooLarge), errors.Is(err, storage.ErrTooManyWatches), errors.As(err, &bad):
	case errors.Is(err, crdt.ErrOverflow), errors.Is(err, crdt.ErrNotInteger), errors.Is(err, crdt.ErrNotFloat), errors.Is(err, crdt.ErrNotFinite):
	case cmd.Has(Reads | Writes):
		code = admin.IOError
	}
	return &admin.Error{Code: code, Message: message}
}
