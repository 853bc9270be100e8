package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
)

// Operation is one thing that a command with TakesOperation can do. body lasts only for the
// call, and ctx ends when the caller goes.
type Operation func(ctx context.Context, by admin.Caller, body []byte) ([]byte, error)

// Operations are those of one command, by upper-case name.
type Operations map[string]Operation

// JSON returns an Operation whose body and reply are JSON. No body is the zero request.
func JSON[Request, Response any](run func(context.Context, admin.Caller, Request) (Response, error)) Operation {
	return func(ctx context.Context, by admin.Caller, body []byte) ([]byte, error) {
		var request Request
		if len(body) > 0 {
			if err := json.Unmarshal(body, &request); err != nil {
				return nil, Failf("this operation needs a JSON object: %v", err)
			}
		}
		response, err := run(ctx, by, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(response)
	}
}

// Run is the handler of a command whose form is "operation [body]".
func (ops Operations) Run(c *Context, command string, args [][]byte) error {
	name := Excerpt(args[0])
	run := ops[strings.ToUpper(name)]
	if run == nil {
		known := strings.Join(slices.Sorted(maps.Keys(ops)), ", ")
		return &admin.Error{Code: codeBadCommand, Message: fmt.Sprintf("unknown operation %.64q; expected %s and one of %s", name, command, known)}
	}
	var body []byte
	if len(args) > 1 {
		body = args[1]
	}
	ctx, stop := c.Await(0)
	defer stop()
	reply, err := run(ctx, c.Caller.Identity(), body)
	if err == nil {
		c.Out.Bulk(reply)
	}
	return err
}
