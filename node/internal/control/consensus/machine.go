package consensus

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/raftfsm"
)

// machine adapts raftfsm to Raft's interfaces. It is a ConfigurationStore so
// that the voters are part of the state.
type machine struct {
	cfg     Config
	state   atomic.Pointer[raftfsm.State]
	weights weights
	early   sync.Map // of a chan Result for each proposal that wants one, by the address of its entry's first byte
	halted  error    // once set, nothing more is applied: skipping an entry would diverge
}

func newMachine(cfg Config) *machine {
	m := &machine{cfg: cfg, weights: weights{heavy: concurrent.NewSignal()}}
	m.state.Store(&raftfsm.State{})
	return m
}

func (m *machine) Apply(entry *raft.Log) any {
	if m.halted != nil {
		return nil
	}
	m.weights.add(len(entry.Data))
	apply := m.applyCommand
	if raftfsm.IsBatch(entry.Data) {
		apply = m.applyBatch
	}
	outcome, err := apply(entry)
	if err != nil {
		m.halt(fmt.Errorf("control entry %d: %w", entry.Index, err))
		return nil
	}
	return outcome
}

func (m *machine) applyCommand(entry *raft.Log) (raftfsm.Outcome, error) {
	cmd, err := raftfsm.Decode[raftfsm.Command](entry.Data)
	if err != nil {
		return raftfsm.Outcome{}, err
	}
	next, outcome := m.state.Load().Apply(entry.Index, cmd)
	if waiting, found := m.early.Load(&entry.Data[0]); found && next.Revision != entry.Index {
		waiting.(chan Result) <- Result{outcome, &next}
	}
	m.publish(next)
	if cmd.Takeover != nil {
		m.cfg.Observer.Follow(next.Decisions, nil)
	}
	return outcome, nil
}

func (m *machine) applyBatch(entry *raft.Log) (raftfsm.Outcome, error) {
	batch, err := raftfsm.DecodeBatch(entry.Data)
	if err != nil {
		return raftfsm.Outcome{}, err
	}
	next, outcome := m.state.Load().Decide(entry.Index, batch)
	m.state.Store(&next)
	if outcome.Rejection == "" {
		m.cfg.Observer.Follow(next.Decisions, batch)
	}
	return outcome, nil
}

func (m *machine) StoreConfiguration(index uint64, conf raft.Configuration) {
	if m.halted == nil {
		voters, _ := serverIDs(conf)
		m.publish(m.state.Load().WithVoters(index, voters))
	}
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	return frozen{m.state.Load(), m.cfg.Observer}, m.halted
}

func (m *machine) Restore(source io.ReadCloser) error {
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	state, err := raftfsm.Decode[raftfsm.State](data)
	switch {
	case err == nil:
		m.publish(state)
		m.cfg.Observer.Jump(state.Decisions)
	case errors.Is(err, raftfsm.ErrNewer):
		m.halt(fmt.Errorf("a snapshot of the control state: %w", err))
	}
	return err
}

func (m *machine) halt(why error) {
	m.halted = why
	m.cfg.Halted(why)
}

func (m *machine) publish(state raftfsm.State) {
	m.cfg.Applied(state)
	m.state.Store(&state)
}

type frozen struct {
	state    *raftfsm.State
	observer Observer
}

func (f frozen) Persist(sink raft.SnapshotSink) error {
	data, err := raftfsm.Encode(f.state)
	if err == nil {
		err = f.observer.Secure(f.state.Decisions.Last, f.state.Voters)
	}
	if err == nil {
		_, err = sink.Write(data)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return nil
}

func (frozen) Release() {}
