package admin

import "time"

// Endpoint is how one cluster reaches the client port of another.
type Endpoint struct {
	Addrs    []string `json:"addrs"` // host:port
	TLS      bool     `json:"tls,omitempty"`
	User     string   `json:"user,omitempty"`
	Password []byte   `json:"password,omitempty"`
	CA       []byte   `json:"ca,omitempty"` // PEM; empty means the system's
}

// ReaderPrefix and a stream's id make the user as whom a DR destination logs in to its source.
const ReaderPrefix = "dr-stream-"

// DRRequest is the body of every operation behind `sluice dr`.
type DRRequest struct {
	Tag string `json:"tag"`
	// Source is the cluster to follow. In a modify, what is left out stays. In a
	// switch it is the destination, as the old source is to reach it.
	Source      Endpoint `json:"source,omitzero"`
	MaxRetained int64    `json:"max_retained,omitempty"`
	// SourcePassword is the source's admin password for a switch, which a stream's token does not allow.
	SourcePassword []byte `json:"source_password,omitempty"`
	Flush          bool   `json:"flush,omitempty"`   // a start may delete what the destination holds
	Merge          bool   `json:"merge,omitempty"`   // a start keeps what the destination holds, and gives the source what it lacks of that
	DstOnly        bool   `json:"dstonly,omitempty"` // an abort or a status leaves the source alone
}

// DRStatus is where a DR tag stands.
type DRStatus struct {
	Tag        string  `json:"tag"`
	State      string  `json:"state"`
	Restorable bool    `json:"restorable"`  // the first copy is whole
	LagSeconds float64 `json:"lag_seconds"` // how old the destination's picture of the source is
	LastError  string  `json:"last_error"`  // why it is stalled, or why it ended

	Next     string    `json:"next,omitempty"`     // the ways on from a job that has ended, and left the cluster read-only or failed over
	Commands []Command `json:"commands,omitempty"` // that take those ways
	Merging  bool      `json:"merging,omitempty"`  // the source has yet to get this cluster's own writes

	Stream        string    `json:"stream"` // its id on the source
	Source        []string  `json:"source"` // host:port
	SourceCluster string    `json:"source_cluster"`
	Owner         string    `json:"owner"` // the member that does the work
	ReadOnly      bool      `json:"read_only"`
	Released      bool      `json:"released"`     // the source is known to hold the stream no longer
	CopiedBytes   int64     `json:"copied_bytes"` // of the latest copy
	LastApplied   time.Time `json:"last_applied,omitzero"`
	Warnings      []string  `json:"warnings,omitempty"` // what a start, an abort or a switch left undone
}
