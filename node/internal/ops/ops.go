// Package ops routes the admin operations of backups, DR, restores and streams,
// which reach a node as SYSTEM <subject> <operation> [body]. It may import admin.
package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
)

// Raw is an operation. body lasts only for the call, and ctx ends when the client goes.
type Raw func(ctx context.Context, by admin.Caller, body []byte) ([]byte, error)

// Router holds the operations. All are added before the first call.
type Router struct{ subjects map[string]map[string]Raw }

// HandleRaw adds an operation that reads and writes its own bytes. Both names are upper case.
func (r *Router) HandleRaw(subject, operation string, run Raw) {
	if r.subjects == nil {
		r.subjects = map[string]map[string]Raw{}
	}
	if r.subjects[subject] == nil {
		r.subjects[subject] = map[string]Raw{}
	}
	r.subjects[subject][operation] = run
}

// Handle adds an operation whose body and reply are JSON. No body is the zero request.
func Handle[Req, Resp any](r *Router, subject, operation string, run func(context.Context, admin.Caller, Req) (Resp, error)) {
	r.HandleRaw(subject, operation, func(ctx context.Context, by admin.Caller, body []byte) ([]byte, error) {
		var req Req
		if len(body) > 0 {
			if err := json.Unmarshal(body, &req); err != nil {
				return nil, admin.Errorf(admin.Failed, "SYSTEM %s %s needs a JSON object: %v", subject, operation, err)
			}
		}
		resp, err := run(ctx, by, req)
		if err != nil {
			return nil, err
		}
		return json.Marshal(resp)
	})
}

// Run carries out one operation.
func (r *Router) Run(ctx context.Context, by admin.Caller, subject, operation string, body []byte) ([]byte, error) {
	run := r.subjects[subject][strings.ToUpper(operation)]
	if run == nil {
		known := strings.Join(slices.Sorted(maps.Keys(r.subjects[subject])), ", ")
		return nil, &admin.Error{Code: "BADCOMMAND", Message: fmt.Sprintf("unknown operation %.64q; expected SYSTEM %s and one of %s", operation, subject, known)}
	}
	return run(ctx, by, body)
}
