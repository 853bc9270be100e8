package admin

import "time"

// Archive is what the files at a backup destination can restore.
type Archive struct {
	URL            string     `json:"url"`
	Restorable     bool       `json:"restorable"`
	RestorableFrom *time.Time `json:"restorable_from"` // null if nothing is
	RestorableTo   *time.Time `json:"restorable_to"`
	// PartialTo is the time of the last write, if that is past RestorableTo. Up to
	// there, writes of the members in Missing may be lacking.
	PartialTo *time.Time `json:"partial_to,omitempty"`
	Missing   []string   `json:"missing_members,omitempty"`

	Encrypted   bool     `json:"encrypted"`              // some or all of the files are
	PartlyPlain bool     `json:"partly_plain,omitempty"` // some are, and others are not
	Recipients  []string `json:"recipients,omitempty"`   // of any of the files

	Ranges    []Range         `json:"ranges"` // both ends can be restored
	Gaps      []Range         `json:"gaps"`   // nothing between the ends can
	Snapshots []Snapshot      `json:"snapshots"`
	Flushes   []ArchivedFlush `json:"flushes"`
	BadFiles  []BadFile       `json:"bad_files"`

	Files      int   `json:"files"`
	Bytes      int64 `json:"bytes"`
	LogFiles   int   `json:"log_files"`
	LogBytes   int64 `json:"log_bytes"`
	Unfinished int   `json:"unfinished_snapshots"`
}

// Range is a stretch of time.
type Range struct {
	ClusterID string    `json:"cluster_id,omitempty"`
	From      time.Time `json:"from"`
	To        time.Time `json:"to"`
}

// Snapshot is one whole copy of a cluster's data.
type Snapshot struct {
	ClusterID  string    `json:"cluster_id"`
	Tag        string    `json:"tag"`
	Epoch      uint64    `json:"epoch"`
	Time       time.Time `json:"time"` // of the last write in it
	Taken      time.Time `json:"taken"`
	Bytes      int64     `json:"bytes"`
	Missing    []string  `json:"missing_members,omitempty"` // who did not answer when it was taken
	Recipients []string  `json:"recipients,omitempty"`      // whose identities can read it; empty if it is plain
}

// ArchivedFlush is a flush that a backup recorded.
type ArchivedFlush struct {
	ClusterID string     `json:"cluster_id"`
	Epoch     uint64     `json:"epoch"` // that it began
	Time      time.Time  `json:"time"`
	Before    *time.Time `json:"before"`                    // the time that restores to just before it; null if the files cannot
	Missing   []string   `json:"missing_members,omitempty"` // whose last writes before it may be lacking
	KeptData  bool       `json:"kept_data,omitempty"`       // it deleted nothing: it was an unflush or a restore that merged
}

// Same reports whether both are records of one flush.
func (f ArchivedFlush) Same(o ArchivedFlush) bool {
	return f.ClusterID == o.ClusterID && f.Epoch == o.Epoch
}

// BadFile is a file of a backup that is missing or damaged.
type BadFile struct {
	Name    string `json:"name"`
	Problem string `json:"problem"` // worded to follow the name
}

// Removal is the outcome of expiring or deleting backup files.
type Removal struct {
	Files          int        `json:"files"`
	Bytes          int64      `json:"bytes"`
	Snapshots      int        `json:"snapshots"`
	RestorableFrom *time.Time `json:"restorable_from"` // afterwards
	RestorableTo   *time.Time `json:"restorable_to"`
}
