package raftfsm

import "slices"

// MaxTags bounds the tags of one cluster. The oldest that has ended makes room for a new one.
const MaxTags = 64

// TagState is where a job stands.
type TagState string

// The states of a tag.
const (
	Starting TagState = "starting"
	Running  TagState = "running"
	Paused   TagState = "paused"

	Completed                TagState = "completed"
	Failed                   TagState = "failed"
	Aborted                  TagState = "aborted"
	AbortedPartially         TagState = "aborted_partially"
	AbortedByReset           TagState = "aborted_by_reset"
	AbortedOverflow          TagState = "aborted_overflow"
	AbortedSourceStreamEnded TagState = "aborted_source_stream_ended"
	AbortedSourceFlushed     TagState = "aborted_source_flushed"
)

// Active reports whether the job has yet to end.
func (t TagState) Active() bool { return t == Starting || t == Running || t == Paused }

// Tag is a named job. Its kind says which of the three jobs is set.
type Tag struct {
	Kind    Kind     `json:"kind"`
	Name    string   `json:"name"`
	Run     string   `json:"run"`     // new for each start; also the id of its stream
	Version uint64   `json:"version"` // counts changes, so that one made from an old copy is refused
	State   TagState `json:"state"`
	Error   string   `json:"error,omitempty"` // why it ended, if nobody asked it to

	Owner  string `json:"owner,omitempty"`  // id of the member that does the work
	Pinned bool   `json:"pinned,omitempty"` // no other member can
	// Locks makes the cluster read-only. It can outlast the job.
	Locks bool `json:"locks,omitempty"`

	StartedMs int64 `json:"started_ms"`
	EndedMs   int64 `json:"ended_ms,omitempty"`

	Backup  BackupJob  `json:"backup,omitzero"`
	DR      DRJob      `json:"dr,omitzero"`
	Restore RestoreJob `json:"restore,omitzero"`
}

// StartTag adds a tag, or replaces one of that kind and name that has ended. A
// backup's stream opens in the same entry.
type StartTag struct {
	Tag    Tag     `json:"tag"`
	Stream *Stream `json:"stream,omitempty"`
}

// Tag finds a tag.
func (s State) Tag(kind Kind, name string) (Tag, bool) {
	return first(s.Tags, func(t Tag) bool { return t.Kind == kind && t.Name == name })
}

// Lock returns the tag that makes the cluster read-only, if there is one.
func (s State) Lock() (Tag, bool) { return first(s.Tags, func(t Tag) bool { return t.Locks }) }

func (t Tag) spent() bool { return !t.State.Active() && !t.Locks }

func (s *State) startTag(start StartTag, by Actor) Rejection {
	tag := start.Tag
	old, exists := s.Tag(tag.Kind, tag.Name)
	_, locked := s.Lock()
	takesLock := old.Locks && tag.Locks && !old.State.Active() && old.Run == tag.DR.Replaces
	_, shared := s.Writing(tag.Backup.Place)
	switch {
	case exists && old.Run == tag.Run:
		return ""
	case tag.Run == "" || !tag.State.Active() || (tag.Kind == Backup) != (start.Stream != nil && start.Stream.ID == tag.Run):
		return Malformed
	case takesLock: // so the cluster is not writable for a moment between the two
	case exists && !old.spent():
		return TagInUse
	case shared:
		return DestInUse
	case locked && (tag.Locks || tag.Kind == Restore):
		return Locked
	}
	tags := s.Tags
	if !exists && len(tags) >= MaxTags {
		i := slices.IndexFunc(tags, Tag.spent)
		if i < 0 {
			return TooMany
		}
		tags = slices.Delete(slices.Clone(tags), i, i+1)
	}
	if start.Stream != nil {
		if rejection := s.openStream(*start.Stream, by); rejection != "" {
			return rejection
		}
	}
	s.Tags, tag.Version, tag.StartedMs = tags, 0, by.UnixMs
	s.putTag(tag)
	return ""
}

// updateTag stores a changed copy of a tag, unless the tag has changed since the copy was made.
func (s *State) updateTag(tag Tag, by Actor) Rejection {
	old, exists := s.Tag(tag.Kind, tag.Name)
	_, locked := s.Lock()
	switch {
	case !exists || old.Run != tag.Run || old.Version != tag.Version:
		return Changed
	case tag.State.Active() && !old.State.Active():
		return Malformed
	case tag.Locks && !old.Locks && locked:
		return Locked
	case old.State.Active() && !tag.State.Active():
		tag.EndedMs = by.UnixMs
	}
	s.putTag(tag)
	if stream, open := s.Stream(tag.Run); open && tag.Kind == Backup && !tag.State.Active() {
		s.endStream(stream, Released, by)
	}
	return ""
}

// putTag keeps the tags in the order of their last change.
func (s *State) putTag(tag Tag) {
	tag.Version++
	s.Tags, s.Revision = append(s.otherTags(tag), tag), s.Index
}

func (s *State) otherTags(tag Tag) []Tag {
	return slices.DeleteFunc(slices.Clone(s.Tags), func(t Tag) bool { return t.Kind == tag.Kind && t.Name == tag.Name })
}
