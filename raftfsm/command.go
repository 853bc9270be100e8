package raftfsm

// Command is one log entry. Exactly one of its operations is set.
type Command struct {
	// Request makes a retry apply once. Empty means no deduplication.
	Request string `json:"request,omitempty"`
	// RetryOf is set when an earlier attempt may have been committed: it is an
	// index that the proposer had applied before it made the first attempt.
	RetryOf uint64 `json:"retry_of,omitempty"`
	By      Actor  `json:"by,omitzero"`

	Found  *State  `json:"found,omitempty"`
	Join   *Join   `json:"join,omitempty"`
	Update *Update `json:"update,omitempty"`
	Remove *Remove `json:"remove,omitempty"`
	Flush  *Flush  `json:"flush,omitempty"`
	Note   *Note   `json:"note,omitempty"`
	Raise  *Raise  `json:"raise,omitempty" level:"2"`

	Dismiss *Dismiss `json:"dismiss,omitempty" level:"2"`

	SetMode    *SetMode    `json:"set_mode,omitempty" level:"2"`
	SetEvents  *SetEvents  `json:"set_events,omitempty" level:"2"`
	Takeover   *Takeover   `json:"takeover,omitempty" level:"2"`
	Purge      *Purge      `json:"purge,omitempty" level:"2"`
	SetFixture *SetFixture `json:"set_fixture,omitempty" level:"2"`

	OpenStream     *Stream         `json:"open_stream,omitempty"`
	ClaimStream    *ClaimStream    `json:"claim_stream,omitempty"`
	MoveStream     *MoveStream     `json:"move_stream,omitempty"`
	ReleaseStream  *ReleaseStream  `json:"release_stream,omitempty"`
	OverflowStream *OverflowStream `json:"overflow_stream,omitempty"`
	ResetStreams   *ResetStreams   `json:"reset_streams,omitempty"`
	StartTag       *StartTag       `json:"start_tag,omitempty"`
	UpdateTag      *Tag            `json:"update_tag,omitempty"`
	DropTag        *Tag            `json:"drop_tag,omitempty"`
	MirrorEpoch    *MirrorEpoch    `json:"mirror_epoch,omitempty"`
	SwitchOver     *SwitchOver     `json:"switch_over,omitempty"`
	Grant          *Grant          `json:"grant,omitempty" level:"2"`
}

// Join adds a member.
type Join struct {
	Member   Member   `json:"member"`
	Replaces []string `json:"replaces,omitempty"` // ids of the records it takes the place of
}

// Update brings records up to date with what their nodes now run with.
type Update struct {
	Members []Member `json:"members"`
}

// Remove takes a member out.
type Remove struct {
	ID      string `json:"id"`
	Leaving bool   `json:"leaving,omitempty"` // the member asked for it, on a clean stop
}

// SetEvents changes which keyspace notifications every member sends.
type SetEvents struct {
	Events uint16 `json:"events"`
}

// Note adds to the history and changes nothing else.
type Note struct {
	Action  string `json:"action"`
	Outcome string `json:"outcome"`
	Wipe    Wipe   `json:"wipe,omitzero" level:"2"`
}

// Rejection says why a command did not apply.
type Rejection string

// The reasons for a rejection.
const (
	Vetoed     Rejection = "vetoed"      // a member has not opted in to the flush
	NameTaken  Rejection = "name taken"  // another member has the joiner's name
	NoMember   Rejection = "no member"   // the id is not in the cluster
	LastMember Rejection = "last member" // a cluster cannot be empty
	Forgotten  Rejection = "forgotten"   // a retry came too late to tell whether it had applied
	Malformed  Rejection = "malformed"   // no operation, or one that is out of place
	NoStream   Rejection = "no stream"   // it has ended, or never was
	NotHolder  Rejection = "not holder"  // another reader has claimed the stream
	TagInUse   Rejection = "tag in use"  // a job of that name has yet to end
	Changed    Rejection = "changed"     // the command was made from an old copy of the state
	Locked     Rejection = "locked"      // the cluster is read-only
	TooMany    Rejection = "too many"    // streams, fixtures, or tags at work
)

// Outcome is the result of one command.
type Outcome struct {
	Rejection Rejection `json:"rejection,omitempty"` // empty if the command applied, now or before
	Epoch     uint64    `json:"epoch"`               // just after the command first applied
	Vetoes    []string  `json:"vetoes,omitempty"`    // names of the members behind Vetoed
}
