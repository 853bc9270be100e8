// Package agekey owns the keys of encrypted backups, which are those of age (age-encryption.org).
// A recipient is a public key, and an identity is the secret key that belongs to it. No error
// quotes a key that it refuses, since that may be a secret one. It may import textfile.
package agekey

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"

	"github.com/sluicedb/sluice/internal/textfile"
)

// MaxRecipients bounds what each file of a backup, and the control state, has to carry.
const MaxRecipients = 16

// Name is what files and messages call a recipient. It is the whole of an ordinary key,
// and the start of a post-quantum one, which has about two thousand characters.
func Name(recipient string) string {
	const ordinary = 62
	if len(recipient) <= ordinary {
		return recipient
	}
	return recipient[:ordinary] + "..."
}

// Names returns the Name of each recipient.
func Names(recipients []string) (names []string) {
	for _, recipient := range recipients {
		names = append(names, Name(recipient))
	}
	return names
}

// Encrypt returns a writer that encrypts into w, so that any one recipient's identity can decrypt. Close it.
func Encrypt(w io.Writer, recipients []string) (io.WriteCloser, error) {
	if len(recipients) > MaxRecipients {
		return nil, fmt.Errorf("a backup can have at most %d recipients, and %d are given", MaxRecipients, len(recipients))
	}
	var parsed []age.Recipient
	for i, text := range recipients {
		recipient, err := parseRecipient(text)
		if err != nil {
			return nil, fmt.Errorf("recipient %d %w", i+1, err)
		}
		parsed = append(parsed, recipient)
	}
	encrypter, err := age.Encrypt(w, parsed...)
	if err != nil {
		return nil, fmt.Errorf("cannot encrypt to these recipients: %w; give keys of one kind, as age-keygen makes them", err)
	}
	return encrypter, nil
}

// CheckRecipients returns the error that Encrypt would.
func CheckRecipients(recipients []string) error {
	_, err := Encrypt(io.Discard, recipients)
	return err
}

// parseRecipient words its error to follow the name of the place that the text is from.
func parseRecipient(text string) (age.Recipient, error) {
	if isSecret(text) {
		return nil, errors.New("is a secret key, which a node must not have; give its public key, which `age-keygen -y FILE` prints")
	}
	parsed, err := age.ParseRecipients(strings.NewReader(text))
	if err != nil || strings.ContainsAny(text, "\r\n") {
		return nil, errors.New("is not an age public key, or is mistyped; `age-keygen -y FILE` prints one, which begins with age1. SSH and plugin keys cannot be used")
	}
	return parsed[0], nil
}

// ReadRecipients returns the public keys in a file, of which there is at least one.
func ReadRecipients(path string) (recipients []string, err error) {
	lines, err := keyLines(path)
	if err != nil {
		return nil, err
	}
	for _, line := range lines {
		if _, err := parseRecipient(line.Text); err != nil {
			return nil, fmt.Errorf("%s %w", line.Where, err)
		}
		recipients = append(recipients, line.Text)
	}
	return recipients, nil
}

// keyLines returns the lines of a key file without their comments, and refuses a file that has none.
func keyLines(path string) (keys []textfile.Line, err error) {
	if isSecret(path) {
		return nil, errors.New("a secret key was given in place of a file's name; give the name of the file that holds the key")
	}
	lines, err := textfile.ReadLines(path)
	if err != nil {
		return nil, err
	}
	for _, line := range lines {
		if !line.IsComment() {
			key, _, _ := strings.Cut(line.Text, "#") // no key holds one
			keys = append(keys, textfile.Line{Text: strings.TrimSpace(key), Where: line.Where})
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s is empty or holds only comments; put each key on a line of its own", path)
	}
	return keys, nil
}
