package archive

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/sluicedb/sluice/internal/agekey"
)

// An encrypted file differs from a plain one in its body, which is an age file that holds
//
//	SHA-256 of all that comes before the body, compressed body
//
// The header and both checksums stay in the open, so that a backup can be described, audited and
// expired with no key. The hash ties the body to its header, so that neither can be exchanged alone.

// encryptedVersion is the first version of the format that can be encrypted.
const encryptedVersion = 2

// ErrNoIdentity is wrapped by the refusal to read a sound file for want of its secret key.
var ErrNoIdentity = errors.New("is encrypted")

const errCipher = damage("is damaged: it does not decrypt, although it was written for this identity")

// encodeData returns a file of a snapshot or of the log, which is encrypted if its source has recipients.
func encodeData(h header, body []byte) ([]byte, error) {
	if _, ok := parseName(h.Name); !ok {
		return nil, fmt.Errorf("the cluster id %q cannot be part of a file's name", h.ClusterID)
	}
	if len(h.Recipients) == 0 {
		return encodeFile(h, body), nil
	}
	h.EncryptedTo = agekey.Names(h.Recipients)
	file := bytes.NewBuffer(encodeHeader(h, encryptedVersion, len(body)/2))
	tie := sha256.Sum256(file.Bytes())
	encrypter, err := agekey.Encrypt(file, h.Recipients)
	if err != nil {
		return nil, err
	}
	_, err = encrypter.Write(compress(tie[:], body, h.hurried))
	if err := errors.Join(err, encrypter.Close()); err != nil {
		return nil, err
	}
	return appendChecksum(file.Bytes()), nil
}

// readEncryptedBody is readBody for an encrypted file. It tests the checksum
// before it looks for a key, so that damage is never taken for a wrong identity.
func readEncryptedBody(r io.Reader, raw *bytes.Buffer, h header, identities agekey.Identities) ([]byte, error) {
	tie := sha256.Sum256(raw.Bytes())
	stored, err := readStored(r, raw)
	if err != nil {
		return nil, err
	}
	identity, ok := identities.For(h.EncryptedTo)
	if !ok {
		return nil, errNoIdentity(h, identities)
	}
	decrypter, err := age.Decrypt(bytes.NewReader(stored), identity)
	if err != nil {
		return nil, errCipher
	}
	plain, err := io.ReadAll(decrypter) // no longer than stored
	compressed, tied := bytes.CutPrefix(plain, tie[:])
	if err != nil || !tied {
		return nil, errCipher
	}
	return decompress(compressed)
}

func errNoIdentity(h header, given agekey.Identities) error {
	cause := "no identity was given"
	if len(given) > 0 {
		cause = "the identity given is for " + strings.Join(slices.Sorted(maps.Keys(given)), " and ")
	}
	return fmt.Errorf("%s %w to %s, and %s; pass --identity FILE with the secret key that belongs to it",
		h.Name, ErrNoIdentity, strings.Join(h.EncryptedTo, " or "), cause)
}
