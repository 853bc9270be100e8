package raftfsm

// DestInUse refuses a backup to a place that another writes to.
const DestInUse Rejection = "another backup writes to that destination"

// BackupJob is what a backup tag was asked to do, and what an owner must know to go on with it.
type BackupJob struct {
	Dest       string `json:"dest"`
	Place      string `json:"place,omitempty"` // Dest, as every spelling of it reads
	Continuous bool   `json:"continuous,omitempty"`
	// SnapshotEveryMs is the time between the snapshots of a continuous backup.
	SnapshotEveryMs int64 `json:"snapshot_every_ms,omitempty"`
	// Recipients are the age public keys that the files are encrypted to. With none, they are plain.
	Recipients []string `json:"recipients,omitempty" level:"2"`
	// KeepMs is how far back a continuous backup stays restorable as it removes its old files. With 0 it removes none.
	KeepMs int64 `json:"keep_ms,omitempty" level:"2"`
	// Draining asks a continuous backup to store what has been written, and complete.
	Draining bool `json:"draining,omitempty"`

	// Snapshot is the latest. Unless it is zero, the files lead from it to the stream's cursor.
	Snapshot   BackupSnapshot `json:"snapshot,omitzero"`
	Restorable bool           `json:"restorable,omitempty"`
	// Missing names the members that did not answer when the backup completed.
	Missing []string `json:"missing,omitempty"`
}

// BackupSnapshot stands for a snapshot that has been stored.
type BackupSnapshot struct {
	UnixMs int64  `json:"unix_ms"`
	Sum    uint64 `json:"sum"` // a hash of its cursor, which tells whether anything has been written since
}

// Writing returns the backup tag that is at work on a place.
func (s State) Writing(place string) (Tag, bool) {
	return first(s.Tags, func(t Tag) bool { return place != "" && t.Backup.Place == place && t.State.Active() })
}
