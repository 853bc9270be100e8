package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sluicedb/sluice/internal/agekey"
	"github.com/sluicedb/sluice/internal/blob"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	defaultSnapshotEvery = 24 * time.Hour
	maxSnapshotEvery     = 100 * 365 * 24 * time.Hour
	maxKeep              = maxSnapshotEvery
	probeTimeout         = 10 * time.Second
)

// start makes this node the owner, since it is the one that has tested the destination.
func (s *service) start(ctx context.Context, by admin.Caller, req admin.StartBackup) (admin.Backup, error) {
	tag, stream, err := s.prepare(ctx, req)
	if err != nil {
		return admin.Backup{}, admin.Errorf(codeOf(err), "%s", admin.Reason(err))
	}
	if err := s.Tags.Start(ctx, by, tag, &stream); err != nil {
		return admin.Backup{}, err
	}
	s.Log.Info("started a backup", "tag", tag.Name, "dest", tag.Backup.Dest, "user", by.User)
	state, _ := s.Cluster.Control()
	if now, ok := state.Tag(raftfsm.Backup, tag.Name); ok && now.Run == tag.Run {
		tag = now
	}
	return s.report(ctx, state, tag), nil
}

func codeOf(err error) admin.Code {
	if refusal := new(admin.Error); errors.As(err, &refusal) {
		return refusal.Code
	}
	return admin.Failed
}

func (s *service) prepare(ctx context.Context, req admin.StartBackup) (tag raftfsm.Tag, stream raftfsm.Stream, err error) {
	view, every := s.Cluster.View(), cmp.Or(req.SnapshotIntervalSeconds, defaultSnapshotEvery.Seconds())
	switch err := tags.CheckName(req.Tag); {
	case err != nil:
		return tag, stream, err
	case view.Refusal != nil:
		return tag, stream, view.Refusal
	case req.SnapshotIntervalSeconds != 0 && !req.Continuous:
		return tag, stream, errors.New("--snapshot-interval needs --continuous")
	case every < 0.001 || every > maxSnapshotEvery.Seconds():
		return tag, stream, errors.New("--snapshot-interval must be from a millisecond to 100 years")
	}
	if err := cmp.Or(s.checkKeep(req), s.checkRecipients(req)); err != nil {
		return tag, stream, err
	}
	testing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	store, err := s.open(testing, req.Dest)
	if err != nil {
		return tag, stream, err
	}
	stream, err = s.Streams.New(raftfsm.Backup, req.Tag, view.Self.Addr, req.MaxRetainedBytes)
	if err != nil {
		return tag, stream, err
	}
	tag = raftfsm.Tag{
		Kind: raftfsm.Backup, Name: req.Tag, Run: stream.ID, State: raftfsm.Starting, StartedMs: time.Now().UnixMilli(),
		Owner: view.Self.ID, Pinned: blob.Local(store),
		Backup: raftfsm.BackupJob{
			Dest: req.Dest, Place: store.String(), Continuous: req.Continuous,
			Recipients: req.Recipients, KeepMs: int64(req.KeepSeconds * 1000),
		},
	}
	if req.Continuous {
		tag.Backup.SnapshotEveryMs = int64(every * 1000)
	}
	state, err := s.Cluster.Latest(ctx)
	if err != nil {
		return tag, stream, err
	}
	if other, ok := state.Writing(tag.Backup.Place); ok && other.Name != tag.Name {
		return tag, stream, fmt.Errorf("the backup tag %q already writes to %s; end it first, or choose another --dest", other.Name, store)
	}
	if err := probe(ctx, store); err != nil {
		return tag, stream, fmt.Errorf("the destination failed its test on %s, so no backup was started: %w", view.Self.Name, err)
	}
	return tag, stream, nil
}

func (s *service) checkKeep(req admin.StartBackup) error {
	switch {
	case req.KeepSeconds == 0:
		return nil
	case !req.Continuous:
		return errors.New("--keep needs --continuous")
	case req.KeepSeconds < 1 || req.KeepSeconds > maxKeep.Seconds():
		return errors.New("--keep must be from a second to 100 years")
	}
	return s.Cluster.Require(raftfsm.Level2, "a backup with --keep")
}

func (s *service) checkRecipients(req admin.StartBackup) error {
	if len(req.Recipients) == 0 {
		return nil
	}
	return cmp.Or(agekey.CheckRecipients(req.Recipients), s.Cluster.Require(raftfsm.Level2, "an encrypted backup"))
}

// probe does to one small file all that a backup and its restore will do.
func probe(ctx context.Context, store blob.Store) (err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	defer func() {
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%s did not answer within %v", store, probeTimeout)
		}
	}()
	name, content := "probe-"+rand.Text(), []byte("Sluice tested this destination. The file can be deleted.\n")
	if err := store.Put(ctx, name, content); err != nil {
		return err
	}
	err = findFile(ctx, store, name, content)
	return cmp.Or(err, store.Delete(ctx, name))
}

func findFile(ctx context.Context, store blob.Store, name string, content []byte) error {
	file, err := store.Get(ctx, name)
	if err != nil {
		return err
	}
	got, err := io.ReadAll(io.LimitReader(file, int64(len(content))+1))
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	if !bytes.Equal(got, content) {
		return fmt.Errorf("%s does not give back what was written to it", store)
	}
	for info, err := range store.List(ctx, name) {
		if err != nil || info.Name == name {
			return err
		}
	}
	return fmt.Errorf("%s does not list a file that was written to it", store)
}
