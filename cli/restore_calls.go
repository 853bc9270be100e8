package cli

import (
	"context"

	"github.com/sluicedb/sluice/node/admin"
)

// restoreCalls is a member as loader.Cluster.
type restoreCalls struct{ member *client }

func (r restoreCalls) Begin(ctx context.Context, request admin.RestoreRequest) (admin.RestoreAttempt, error) {
	return operate[admin.RestoreAttempt](ctx, r.member, restoreSubject, "BEGIN", request)
}

func (r restoreCalls) Scan(ctx context.Context, scan admin.RestoreScan) (admin.RestoreKeys, error) {
	return operate[admin.RestoreKeys](ctx, r.member, restoreSubject, "SCAN", scan)
}

func (r restoreCalls) Write(ctx context.Context, fragment []byte) error {
	_, err := r.member.call(ctx, "SYSTEM", restoreSubject, "WRITE", string(fragment))
	return err
}

func (r restoreCalls) Finish(ctx context.Context, attempt admin.RestoreAttempt) (admin.Restored, error) {
	return operate[admin.Restored](ctx, r.member, restoreSubject, "FINISH", attempt)
}
