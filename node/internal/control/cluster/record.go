package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluicedb/sluice/internal/vfs"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	recordName = "state"
	raftPrefix = "raft-"
)

// record is a node's own durable copy of the control state. Replacing its file
// is the commit point of every change of cluster: the Raft file that it names
// is complete before, and those it does not name are litter.
type record struct {
	Self  raftfsm.Member `json:"self"`
	State raftfsm.State  `json:"state"` // zero until the node has joined
	Epoch uint64         `json:"epoch"` // the highest known to be committed; State may lag it
	// Beginning is that of the latest epoch up to Epoch that did not begin empty.
	Beginning raftfsm.Beginning `json:"beginning,omitzero" level:"2"`

	// A node that has left one cluster for another must never found a third. In the record
	// of a node that is still in a cluster, these name the one that was recovered from it.
	Target   string   `json:"target,omitempty"`   // the cluster it is bound for
	Contacts []string `json:"contacts,omitempty"` // addresses in that cluster
}

func (r *record) joined() bool  { return r.State.ClusterID != "" }
func (r *record) removed() bool { return r.joined() && !r.State.Has(r.Self.ID) }

// leftBehind reports whether the node has heard that its cluster was recovered without it.
func (r *record) leftBehind() bool { return r.joined() && r.Target != "" }

// successor is a cluster that was recovered from this node's, and the address of one of its members.
type successor struct {
	Cluster string `json:"cluster"`
	Addr    string `json:"addr"`
}

// successor returns nil unless the node was left behind.
func (r *record) successor() *successor {
	if !r.leftBehind() {
		return nil
	}
	return &successor{Cluster: r.Target, Addr: r.Contacts[0]}
}

// raftPath is empty for a memory-only node.
func (r *record) raftPath(dir string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, raftPrefix+r.State.ClusterID+"-"+r.Self.ID+".db")
}

// loadRecord returns the zero record for a new directory, which it creates.
func loadRecord(dir string) (record, error) {
	if dir == "" {
		return record{}, nil
	}
	rec, err := readRecord(filepath.Join(dir, recordName))
	if errors.Is(err, os.ErrNotExist) {
		if len(raftFiles(dir)) > 0 {
			return record{}, unreadable(dir, err)
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return record{}, err
		}
		return record{}, vfs.OS{}.SyncDir(filepath.Dir(dir))
	}
	if errors.Is(err, raftfsm.ErrDamaged) || errors.Is(err, raftfsm.ErrNewer) {
		return record{}, unreadable(dir, err)
	}
	return rec, err
}

func readRecord(path string) (record, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return record{}, err
	}
	rec, err := raftfsm.Decode[record](data)
	if err != nil {
		return record{}, fmt.Errorf("%s: %w", path, err)
	}
	return rec, nil
}

func unreadable(dir string, err error) error {
	if errors.Is(err, raftfsm.ErrNewer) {
		return fmt.Errorf("%w; upgrade this node", err)
	}
	return fmt.Errorf("%w; move %s away and start with --seed-addrs, and the node joins anew with its data", err, dir)
}

func (r *record) write(dir string) error {
	if dir == "" {
		return nil
	}
	data, err := raftfsm.Encode(r)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, recordName)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return vfs.OS{}.SyncDir(dir)
}

// probeRecord fails if dir could not take a new state file. It leaves nothing behind.
func probeRecord(dir string) error {
	path := filepath.Join(dir, recordName+".new")
	return errors.Join(os.WriteFile(path, []byte{0}, 0o600), os.Remove(path))
}

// sweep removes the Raft files of clusters that the node is no longer in.
func (r *record) sweep(dir string) {
	for _, path := range raftFiles(dir) {
		if path != r.raftPath(dir) {
			_ = os.Remove(path) // litter that stays is swept at the next start
		}
	}
}

func raftFiles(dir string) []string {
	var paths []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), raftPrefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
