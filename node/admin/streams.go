package admin

// Streams lists the streams for which a cluster keeps its log.
type Streams struct {
	Streams []Stream `json:"streams"`
	// Unreachable members are left out of the figures.
	Unreachable []string `json:"unreachable"`
}

// Stream is one row of Streams.
type Stream struct {
	ID               string  `json:"id"`
	Tag              string  `json:"tag"`
	Kind             string  `json:"kind"` // backup or dr
	ReaderAddr       string  `json:"reader_addr"`
	RetainedBytes    int64   `json:"retained_bytes"` // on the member that keeps the most
	MaxRetainedBytes int64   `json:"max_retained_bytes"`
	IdleSeconds      float64 `json:"idle_seconds"` // since its reader was last heard from
	Abandoned        bool    `json:"abandoned"`    // or so it looks
}

// ResetRequest asks for a reset of streams.
type ResetRequest struct {
	ID      string `json:"id,omitempty"`      // empty means all
	Request string `json:"request,omitempty"` // a retry with the same value applies once
}

// StreamReset is the outcome of a reset of streams, or of a dry run.
type StreamReset struct {
	DryRun  bool     `json:"dry_run"`
	Streams []Stream `json:"streams"` // that ended, as they stood just before
	// Unconfirmed members free their logs when they return.
	Unconfirmed []string `json:"unconfirmed"`
}
