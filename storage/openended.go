package storage

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/storage/internal/cache"
	"github.com/sluicedb/sluice/storage/internal/rows"
)

// A script finds its keys as it goes, and is one step all the same; see Intent.OpenEnded.
//
//   - Under the lock it can use any key that is ready. One that is not makes it a slow step.
//   - On a draft that may write, it claims each key as it meets it. It never waits while it has claims, so if
//     the key is taken it starts again, with that key among those that it announces.
//   - On one that only reads, and in a Trial, it gets each key as that was at the start; see instant.
//   - A writer that lists keys sees an instant from then on. If that is outdated in the end, it starts again under the lock.

// keyTaken abandons a draft whose step has met a key that it must wait for.
type keyTaken struct{ id crdt.KeyID }

func (keyTaken) Error() string { return errBusy.Error() }

// meet comes before an open-ended step uses a key under the lock.
func (s *Session) meet(id crdt.KeyID, writes bool) error {
	var obstacle error
	if writes {
		obstacle = cmp.Or(s.db.claimed(id), s.held(id))
	}
	if s.budget != nil && (obstacle != nil || s.db.loader.anySlow(id)) {
		rows.Abandon(ErrSlow)
	}
	return obstacle
}

// drafted returns the copy of a key on which the running step works.
func (s *Session) drafted(id crdt.KeyID) *draftKey {
	if k := s.drafting.key(id); k != nil {
		return k
	}
	if !s.step.openEnded {
		rows.Abandon(errUnannounced)
	}
	id.Name = bytes.Clone(id.Name)
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	add := s.addToDraft
	if then := s.drafting.instant; then != nil && (s.trial != nil || s.drafting.lane == nil || then.outdated) {
		add = then.add
	}
	if err := add(id); err != nil {
		rows.Abandon(err)
	}
	return s.drafting.key(id)
}

// addToDraft needs DB.mu.
func (s *Session) addToDraft(id crdt.KeyID) error {
	db, step, ids := s.db, s.drafting, []crdt.KeyID{id}
	// Every call of a function reads the libraries, so to claim them would hold up all the others.
	claims := id.Space.Type().InDatabase()
	taken := func() bool { return claims && cmp.Or(db.claimed(id), db.wantedByFrame(ids), s.held(id)) != nil }
	if taken() {
		return keyTaken{id}
	}
	var p cache.Place
	if err := db.loader.locate(&p, id); err != nil {
		return err
	}
	// Loading has let others in. A key that a transfer has yet to reach is joined when the step starts again.
	if taken() || db.merge != nil && db.merge.behind(&p) {
		return keyTaken{id}
	}
	if step.instant != nil && step.instant.outdated {
		return step.instant.add(id)
	}
	if err := step.add(id); err != nil || !claims {
		return err
	}
	step.claim(ids)
	step.noteDeadline(step.key(id))
	return step.countCopy(step.key(id))
}

const (
	// maxCopies bounds the memory of the small keys that one open-ended step copies.
	maxCopies = 256 << 20
	// copyOverhead is about what a copy takes beside its name and its cells.
	copyOverhead = 1024
)

// copySize leaves out the pages of a large key, which its copy shares.
func copySize(k *draftKey) int { return copyOverhead + len(k.id.Name) + len(k.key.Packed()) }

func (step *drafting) countCopy(k *draftKey) error {
	step.copied += copySize(k)
	if step.copied > maxCopies {
		return fmt.Errorf("%w: the script uses too many keys, about %d; do it in parts", ErrTooLarge, len(step.ordered))
	}
	return nil
}
