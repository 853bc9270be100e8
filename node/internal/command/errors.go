package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/server/resp"
	"github.com/sluicedb/sluice/storage"
)

// The codes of the client port itself.
const (
	codeBadCommand admin.Code = "BADCOMMAND"
	codeNoAuth     admin.Code = "NOAUTH"
	codeNoPerm     admin.Code = "NOPERM"
	codeNoProto    admin.Code = "NOPROTO"
	codeWrongPass  admin.Code = "WRONGPASS"
)

// Texts that clients match on are Redis's, letter for letter.
var (
	errNoAuth     = &admin.Error{Code: codeNoAuth, Message: "Authentication required."}
	errSyntax     = failf("syntax error")
	errNotInteger = failf("%v", crdt.ErrNotInteger)
	errArity      = badArgument("wrong number of arguments")
)

// badArgument says what is wrong with a command. The reply adds its right form.
type badArgument string

func (e badArgument) Error() string { return string(e) }

func failf(format string, args ...any) error {
	return &admin.Error{Code: admin.Failed, Message: fmt.Sprintf(format, args...)}
}

func unknownCommand(words [][]byte) string {
	const quoted = 128 // bytes of arguments, as in Redis
	if line, known := lacking(resp.Excerpt(words[0])); known {
		return line
	}
	var args []byte
	for _, arg := range words[1:] {
		if len(args) >= quoted {
			break
		}
		arg = cString(arg)
		args = fmt.Appendf(args, "'%s' ", arg[:min(len(arg), quoted-len(args))])
	}
	return fmt.Sprintf("ERR unknown command '%s', with args beginning with: %s", resp.Excerpt(words[0]), args)
}

func unknownSubcommand(parent *spec, args [][]byte) error {
	switch {
	case len(args) == 0:
		return errArity
	case parent.has(jylis):
		return badArgument(fmt.Sprintf("unknown operation '%s'", resp.Excerpt(args[0])))
	}
	return failf("unknown subcommand '%s'. Try %s HELP.", resp.Excerpt(args[0]), parent.name)
}

func unknownOutcome(cause error) string {
	return fmt.Sprintf("%s the outcome of this write is unknown, so check before repeating it: %v", admin.IOError, cause)
}

// asReply gives every error its code.
func asReply(cmd *spec, err error) *admin.Error {
	var reply *admin.Error
	var bad badArgument
	code, message := admin.Failed, err.Error()
	switch {
	case errors.As(err, &reply):
		return reply
	case errors.As(err, &bad) && cmd.has(jylis):
		code, message = codeBadCommand, message+"; expected "+strings.Join(cmd.usages(), " | ")
	case errors.Is(err, errArity):
		message = fmt.Sprintf("wrong number of arguments for '%s' command", cmd.id())
	case errors.Is(err, storage.ErrOutOfMemory):
		code = admin.OutOfMemory
	case errors.Is(err, storage.ErrDiskFull):
		code = admin.DiskFull
	case errors.Is(err, storage.ErrLoading), errors.Is(err, storage.ErrClosed), errors.Is(err, storage.ErrEnded):
		code = admin.Loading
	case errors.Is(err, storage.ErrTooLarge), errors.Is(err, storage.ErrTooManyWatches), errors.As(err, &bad):
	case errors.Is(err, crdt.ErrOverflow), errors.Is(err, crdt.ErrNotInteger), errors.Is(err, crdt.ErrNotFloat), errors.Is(err, crdt.ErrNotFinite):
	case cmd.has(reads | writes):
		code = admin.IOError
	}
	return &admin.Error{Code: code, Message: message}
}
