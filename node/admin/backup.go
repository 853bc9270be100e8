package admin

import "time"

// StartBackup is the request of SYSTEM BACKUP START. Zero values mean the defaults.
type StartBackup struct {
	Tag                     string  `json:"tag"`
	Dest                    string  `json:"dest"`
	Continuous              bool    `json:"continuous,omitempty"`
	SnapshotIntervalSeconds float64 `json:"snapshot_interval_seconds,omitempty"`
	MaxRetainedBytes        int64   `json:"max_retained_bytes,omitempty"`
	// Recipients are the age public keys to encrypt the backup to.
	Recipients []string `json:"recipients,omitempty"`
	// KeepSeconds makes a continuous backup remove the files that only moments older than this need.
	KeepSeconds float64 `json:"keep_seconds,omitempty"`
}

// BackupTag is the request of the other operations on one backup.
type BackupTag struct {
	Tag string `json:"tag"`
	Run string `json:"run,omitempty"` // if set, a later backup under the same tag is refused
}

// Backup is where one backup stands.
type Backup struct {
	Tag        string `json:"tag"`
	Run        string `json:"run"` // new for each start; also the id of its stream
	State      string `json:"state"`
	Restorable bool   `json:"restorable"`
	// LagSeconds is how long ago the files last held every member's writes. It is 0 once the tag has ended.
	LagSeconds float64 `json:"lag_seconds"`
	LastError  string  `json:"last_error"` // why it is stalled, or ended unasked; empty when all is well

	Dest                    string     `json:"dest"`
	Node                    string     `json:"node"` // the member that does the work
	Continuous              bool       `json:"continuous"`
	Draining                bool       `json:"draining"`
	SnapshotIntervalSeconds float64    `json:"snapshot_interval_seconds,omitempty"`
	Started                 time.Time  `json:"started"`
	Ended                   *time.Time `json:"ended,omitempty"`
	LastSnapshot            *time.Time `json:"last_snapshot,omitempty"`
	// Missing names the members whose latest writes the files may lack.
	Missing []string `json:"missing_members,omitempty"`

	Recipients  []string `json:"recipients,omitempty"`   // empty if the files are plain
	KeepSeconds float64  `json:"keep_seconds,omitempty"` // 0 if it removes no files
	ExpiryError string   `json:"expiry_error,omitempty"` // why its last try to remove old files failed

	Snapshotting  bool  `json:"snapshotting"`
	SnapshotBytes int64 `json:"snapshot_bytes"` // of keys, read for the snapshot under way
	StoredBytes   int64 `json:"stored_bytes"`   // since the node took up the work
}

// Backups lists every backup tag, by name.
type Backups struct {
	Backups []Backup `json:"backups"`
}
