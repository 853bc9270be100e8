package raftfsm

import "slices"

const (
	// A stream has several grants only if its reader asked again, having missed a
	// reply. The new one cannot replace the old, since the reader may never save it.
	maxGrantsOfStream = 8
	// The grants of a stream that is not open are kept so that its reader can be told why.
	maxIdleGrants = maxEndings
)

// Grant lets whoever has one token log in as the reader of one DR stream.
type Grant struct {
	Stream string `json:"stream"`
	Digest []byte `json:"digest"` // SHA-256 of the token, which only the reader knows
}

// GrantsOf returns the grants of one stream, oldest first.
func (s State) GrantsOf(stream string) []Grant {
	return slices.DeleteFunc(slices.Clone(s.Grants), func(g Grant) bool { return g.Stream != stream })
}

func (s *State) grant(grant Grant) Rejection {
	if grant.Stream == "" || len(grant.Digest) == 0 {
		return Malformed
	}
	if _, ended := s.Ending(grant.Stream); ended {
		return NoStream
	}
	s.Grants, s.Revision = slices.Concat(s.Grants, []Grant{grant}), s.Index
	s.limitGrants(maxGrantsOfStream, func(g Grant) bool { return g.Stream == grant.Stream })
	s.limitGrants(maxIdleGrants, func(g Grant) bool {
		_, open := s.Stream(g.Stream)
		return !open
	})
	return ""
}

// revokeGrants comes when a stream's ending is forgotten, or its token could open the stream anew.
func (s *State) revokeGrants(stream string) {
	if len(s.GrantsOf(stream)) > 0 {
		s.Grants = slices.DeleteFunc(slices.Clone(s.Grants), func(g Grant) bool { return g.Stream == stream })
	}
}

// limitGrants keeps only the newest of the grants that match. It edits s.Grants in place.
func (s *State) limitGrants(limit int, match func(Grant) bool) {
	for i := len(s.Grants) - 1; i >= 0; i-- {
		switch {
		case !match(s.Grants[i]):
		case limit > 0:
			limit--
		default:
			s.Grants = slices.Delete(s.Grants, i, i+1)
		}
	}
}
