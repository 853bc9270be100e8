package archive

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/sluicedb/sluice/internal/agekey"
)

// newKey makes later files encrypted to a new key, which becomes the reader's only identity. It returns the recipient.
func (w *world) newKey() string {
	id, err := age.GenerateX25519Identity()
	w.must(err)
	recipient := id.Recipient().String()
	w.source.Recipients, w.identities = []string{recipient}, agekey.Identities{recipient: id}
	return recipient
}

func (w *world) expectNewestRestores() {
	w.t.Helper()
	if _, got, err := w.restore(nil); err != nil || !slices.Equal(got, w.at(w.now)) {
		w.t.Fatalf("got %x, %v; want %x", got, err, w.at(w.now))
	}
}

// split divides a file into all that comes before its body, and the body.
func (w *world) split(path string) (head, body []byte) {
	file := w.shelf.files[path]
	var raw bytes.Buffer
	_, err := readHeader(bytes.NewReader(file), &raw)
	w.must(err)
	return raw.Bytes(), bytes.Clone(file[raw.Len() : len(file)-checksumSize])
}

// The shelf also checks that a file which is put again after an outage has the same bytes.
func TestEveryAdvertisedMomentOfAnEncryptedBackupRestores(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed)
			w.newKey()
			runHistory(w)
		})
	}
}

func TestOnlyTheContentsNeedAnIdentity(t *testing.T) {
	w := newWorld(t, 1)
	first, firstIdentity := w.newKey(), w.identities
	second := w.newKey()
	w.source.Recipients = []string{first, second}
	r := w.backUp(2)
	w.must(w.snapshot(w.head()))
	r.record(2)
	for _, path := range w.shelf.names() {
		if head, body := w.split(path); head[len(magic)] != encryptedVersion || !bytes.HasPrefix(body, []byte("age-encryption.org/v1\n")) {
			t.Errorf("%s is not encrypted", path)
		}
	}
	w.expectNewestRestores()
	w.identities = firstIdentity
	w.expectNewestRestores()

	stranger := w.newKey()
	_, _, err := w.restore(nil)
	expectError(t, err, first, second, "is for "+stranger, "--identity")

	w.identities = nil
	_, _, err = w.restore(nil)
	expectError(t, err, "no identity was given", "--identity")
	if _, err := w.location().Verify(t.Context()); !errors.Is(err, ErrNoIdentity) {
		t.Errorf("verify gave %v", err)
	}
	removal, err := w.location().PlanExpiry(t.Context(), w.now.Wall(), w.now.Wall())
	w.must(err)
	w.must(removal.Run(t.Context()))
	w.must(w.location().Audit(t.Context(), w.head(), true))
	a, err := w.location().VerifyChecksums(t.Context())
	if err != nil || len(a.BadFiles) > 0 || len(a.Snapshots) != 1 || !a.Encrypted || a.PartlyPlain || len(a.Recipients) != 2 {
		t.Errorf("got %+v, %v", a, err)
	}
}

func TestDamageIsNeverTakenForAWrongIdentity(t *testing.T) {
	w := newWorld(t, 1)
	w.newKey()
	w.backUp(2)
	names, identities := w.shelf.names(), w.identities
	for i, path := range names {
		sound := w.shelf.files[path]
		head, body := w.split(path)
		_, otherBody := w.split(names[(i+1)%len(names)])
		flipped := func(i int) []byte { b := bytes.Clone(body); b[i] ^= 1; return b }
		for _, bad := range [][]byte{flipped(40), flipped(len(body) - 1), body[:len(body)-1], append(bytes.Clone(body), 0), otherBody, nil} {
			// The checksum gives it away to a reader with no key.
			w.shelf.files[path], w.identities = slices.Concat(head, bad, sound[len(sound)-checksumSize:]), nil
			expectError(t, w.location().Audit(t.Context(), w.head(), true), path+" is damaged")

			// With a checksum to match, the cipher does.
			w.shelf.files[path], w.identities = appendChecksum(slices.Concat(head, bad)), identities
			_, _, err := w.restore(nil)
			expectError(t, err, path+" is damaged")
			if a, err := w.location().Verify(t.Context()); err != nil || len(a.BadFiles) != 1 || a.BadFiles[0].Name != path {
				t.Errorf("%s: verify found %v, %v", path, a.BadFiles, err)
			}
		}
		w.shelf.files[path] = sound
	}
}

func TestEachBackupInADestinationNeedsOnlyItsOwnKey(t *testing.T) {
	w := newWorld(t, 1)
	w.backUp(2)
	plain := w.now
	old := w.newKey()
	w.backUp(2)
	w.expectNewestRestores()

	// With no write between them, the last file of the old backup also continues the new one's snapshot.
	w.newKey()
	oldMoment := w.now - 4
	w.must(w.snapshot(w.head()))
	w.follow(w.head()).record(2)
	w.expectNewestRestores()
	_, _, err := w.restore(new(oldMoment.Wall()))
	expectError(t, err, "is encrypted to "+old)

	w.identities = nil
	if _, got, err := w.restore(new(plain.Wall())); err != nil || !slices.Equal(got, w.at(plain)) {
		t.Errorf("the plain backup gave %x, %v", got, err)
	}
	if a := w.describe(); !a.PartlyPlain || len(a.Recipients) != 2 || strings.Join(a.Snapshots[1].Recipients, "") != old {
		t.Errorf("got %+v", a)
	}
}

func TestALogFileForAnotherKeyIsNotPassedOver(t *testing.T) {
	w := newWorld(t, 1)
	w.backUp(1)
	recipient := w.newKey()
	w.follow(w.head()).record(1)
	w.identities = nil
	_, _, err := w.restore(nil)
	expectError(t, err, "/log/", "is encrypted to "+recipient)
}
