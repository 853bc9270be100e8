package raftfsm

// The actions that DR adds to a history.
const (
	ActionDRStart  = "dr-start"
	ActionDRAbort  = "dr-abort"
	ActionDRSwitch = "dr-switch"
)

// Endpoint is how to reach the client port of another cluster.
type Endpoint struct {
	Addrs    []string `json:"addrs"` // host:port
	TLS      bool     `json:"tls,omitempty"`
	User     string   `json:"user,omitempty"`
	Password []byte   `json:"password,omitempty"`
	CA       []byte   `json:"ca,omitempty"` // PEM; empty means the system's
}

// DRJob is what a DR tag follows.
type DRJob struct {
	Source      Endpoint          `json:"source"`
	Learned     map[string]string `json:"learned,omitempty"` // client addresses of the source's members, by id
	Cluster     string            `json:"cluster"`           // the source's id
	MaxRetained int64             `json:"max_retained,omitempty"`

	// The stream's holder is one of these two. Next is recorded before it is
	// claimed, so that a crash between the two loses nothing.
	Holder   string `json:"holder,omitempty"`
	Next     string `json:"next,omitempty"`
	Released bool   `json:"released,omitempty"` // the source is known to hold the stream no longer

	// Once Mirrors is set, this cluster's Epoch holds the source's SourceEpoch.
	Mirrors     bool   `json:"mirrors,omitempty"`
	Epoch       uint64 `json:"epoch,omitempty"`
	SourceEpoch uint64 `json:"source_epoch,omitempty"`
	MayFlush    bool   `json:"may_flush,omitempty"`  // the start may delete what the cluster held
	Copied      bool   `json:"copied,omitempty"`     // the first copy is whole
	AppliedMs   int64  `json:"applied_ms,omitempty"` // the last write applied, once the cluster is unlocked

	// Replaces is the run of a job that had ended, whose lock this one has taken over.
	Replaces string `json:"replaces,omitempty" level:"2"`
	// Merging is set until every member of the source has this cluster's own writes. Only then is the stream opened.
	Merging bool `json:"merging,omitempty" level:"2"`

	Reverse  string `json:"reverse,omitempty"`  // run of the tag that a switch starts on the source
	Reversed bool   `json:"reversed,omitempty"` // a switch started this tag, so it needs no copy
}

// MirrorEpoch flushes a DR destination and updates its tag in one entry, so that
// no crash can leave the tag naming the wrong epoch.
type MirrorEpoch struct {
	Tag   Tag   `json:"tag"`
	Flush Flush `json:"flush"`
	Empty bool  `json:"empty,omitempty"` // no member holds a key, so none need have opted in
}

// SwitchOver completes a DR tag, unlocks the cluster and opens the stream that the
// old source will read. It fails whole if that source has given the stream up.
type SwitchOver struct {
	Tag    Tag    `json:"tag"`
	Stream Stream `json:"stream"`
}

func (s *State) mirrorEpoch(mirror MirrorEpoch, by Actor) Outcome {
	next, tag := *s, mirror.Tag
	if tag.Kind != DR || !tag.Locks || !tag.State.Active() {
		return Outcome{Rejection: Malformed}
	}
	if outcome := next.beginEpoch(mirror.Flush, !mirror.Empty, by); outcome.Rejection != "" {
		return outcome
	}
	tag.DR.Mirrors, tag.DR.Epoch = true, next.Epoch
	if rejection := next.updateTag(tag, by); rejection != "" {
		return Outcome{Rejection: rejection}
	}
	*s = next
	return Outcome{}
}

func (s *State) switchOver(over SwitchOver, by Actor) Rejection {
	next, tag := *s, over.Tag
	tag.State, tag.Locks = Completed, false
	if rejection := next.updateTag(tag, by); rejection != "" {
		return rejection
	}
	if rejection := next.openStream(over.Stream, by); rejection != "" {
		return rejection
	}
	next.record(by, ActionDRSwitch, "took over from cluster "+tag.DR.Cluster+" as the source of "+over.Stream.String())
	*s = next
	return ""
}

// dropTag takes back a start that failed.
func (s *State) dropTag(tag Tag) Rejection {
	if old, exists := s.Tag(tag.Kind, tag.Name); !exists || old.Run != tag.Run || old.Version != tag.Version || tag.Kind != DR {
		return Changed
	}
	s.Tags, s.Revision = s.otherTags(tag), s.Index
	return ""
}
