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

func (r restoreCalls) send(ctx context.Context, operation string, fragment []byte) error {
	_, err := r.member.call(ctx, "SYSTEM", restoreSubject, operation, string(fragment))
	return err
}

func (r restoreCalls) Write(ctx context.Context, fragment []byte) error {
	return r.send(ctx, "WRITE", fragment)
}

func (r restoreCalls) Finish(ctx context.Context, attempt admin.RestoreAttempt) (admin.Restored, error) {
	return operate[admin.Restored](ctx, r.member, restoreSubject, "FINISH", attempt)
}

func (r restoreCalls) Stage(ctx context.Context, request admin.RestoreRequest) (admin.RestoreAttempt, error) {
	return operate[admin.RestoreAttempt](ctx, r.member, restoreSubject, "STAGE", request)
}

func (r restoreCalls) Chunks(ctx context.Context, fragment []byte) error {
	return r.send(ctx, "CHUNKS", fragment)
}

func (r restoreCalls) Step(ctx context.Context, attempt admin.RestoreAttempt) (admin.RestoreProgress, error) {
	return operate[admin.RestoreProgress](ctx, r.member, restoreSubject, "STEP", attempt)
}

func (r restoreCalls) Frames(ctx context.Context, fragment []byte) error {
	return r.send(ctx, "FRAMES", fragment)
}

func (r restoreCalls) Switch(ctx context.Context, attempt admin.RestoreAttempt) (admin.Restored, error) {
	return operate[admin.Restored](ctx, r.member, restoreSubject, "SWITCH", attempt)
}

func (r restoreCalls) Unstage(ctx context.Context, attempt admin.RestoreAttempt) error {
	_, err := operate[struct{}](ctx, r.member, restoreSubject, "UNSTAGE", attempt)
	return err
}
