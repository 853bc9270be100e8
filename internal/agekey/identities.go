package agekey

import (
	"fmt"
	"regexp"
	"strings"

	"filippo.io/age"

	"github.com/sluicedb/sluice/internal/textfile"
)

// Identities are secret keys, each under the Name of its recipient.
type Identities map[string]age.Identity

var secretKey = regexp.MustCompile(`(?i)AGE-SECRET-KEY-(PQ-)?1\w{20}`)

func isSecret(text string) bool { return secretKey.MatchString(text) }

// ReadIdentities returns all the secret keys in some files, each of which must hold at least one.
func ReadIdentities(paths ...string) (Identities, error) {
	identities := Identities{}
	for _, path := range paths {
		lines, err := keyLines(path)
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			if err := identities.add(line); err != nil {
				return nil, err
			}
		}
	}
	return identities, nil
}

func (ids Identities) add(line textfile.Line) error {
	if id, err := age.ParseX25519Identity(line.Text); err == nil {
		ids[Name(id.Recipient().String())] = id
		return nil
	}
	if id, err := age.ParseHybridIdentity(line.Text); err == nil {
		ids[Name(id.Recipient().String())] = id
		return nil
	}
	switch {
	case strings.HasPrefix(line.Text, "age1"):
		return fmt.Errorf("%s is a public key, which cannot decrypt; give the file that age-keygen wrote, with its line AGE-SECRET-KEY-1", line.Where)
	case strings.HasPrefix(line.Text, "age-encryption.org/"), strings.HasPrefix(line.Text, "-----BEGIN AGE ENCRYPTED"):
		return fmt.Errorf("%s begins a file that is itself encrypted; give what `age --decrypt` makes of it", line.Where)
	}
	return fmt.Errorf("%s is not an age secret key, or is mistyped; give the file that age-keygen wrote. SSH and plugin keys cannot be used", line.Where)
}

// For returns the identity of any of the named recipients.
func (ids Identities) For(names []string) (age.Identity, bool) {
	for _, name := range names {
		if id, ok := ids[name]; ok {
			return id, true
		}
	}
	return nil, false
}
