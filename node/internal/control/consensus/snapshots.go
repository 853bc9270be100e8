package consensus

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/sluicedb/sluice/raftfsm"
)

const snapshotKey = "Snapshot"

// snapshots keeps the latest snapshot as one value beside Raft's vote. The
// state is small, and so it is replaced atomically and needs no file of its own.
type snapshots struct{ stable raft.StableStore }

type snapshot struct {
	Meta raft.SnapshotMeta `json:"meta"`
	Data []byte            `json:"data"`
}

func (s snapshots) Create(version raft.SnapshotVersion, index, term uint64,
	conf raft.Configuration, confIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	return &sink{store: s, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term,
		Configuration: conf, ConfigurationIndex: confIndex,
	}}, nil
}

func (s snapshots) List() ([]*raft.SnapshotMeta, error) {
	latest, err := s.load()
	if err != nil || latest.Meta.ID == "" {
		return nil, err
	}
	return []*raft.SnapshotMeta{&latest.Meta}, nil
}

func (s snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	latest, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	if latest.Meta.ID != id {
		return nil, nil, fmt.Errorf("snapshot %s has been replaced", id)
	}
	return &latest.Meta, io.NopCloser(bytes.NewReader(latest.Data)), nil
}

// load returns the zero snapshot if there is none.
func (s snapshots) load() (snapshot, error) {
	data, err := s.stable.Get([]byte(snapshotKey))
	if err != nil && err.Error() == "not found" { // the text is the StableStore contract
		return snapshot{}, nil
	} else if err != nil {
		return snapshot{}, err
	}
	return raftfsm.Decode[snapshot](data)
}

type sink struct {
	bytes.Buffer
	store snapshots
	meta  raft.SnapshotMeta
}

func (s *sink) ID() string    { return s.meta.ID }
func (s *sink) Cancel() error { return nil }

// replacing makes the check and the write in Close one step.
var replacing sync.Mutex

func (s *sink) Close() error {
	replacing.Lock()
	defer replacing.Unlock()
	// A local snapshot can finish after a later one from the leader.
	if latest, err := s.store.load(); err == nil && latest.Meta.Index > s.meta.Index {
		return fmt.Errorf("snapshot %s is older than the stored one", s.meta.ID)
	}
	s.meta.Size = int64(s.Len())
	data, err := raftfsm.Encode(snapshot{Meta: s.meta, Data: s.Bytes()})
	if err != nil {
		return err
	}
	return s.store.stable.Set([]byte(snapshotKey), data)
}
