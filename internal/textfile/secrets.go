package textfile

import (
	"bytes"
	"fmt"
	"regexp"
)

// A comment of one word may be a password that was chosen to begin with #.
var commentedWord = regexp.MustCompile(`^#+[^#\s]\S*$`)

// Secrets is what a file of passwords or of cluster secrets holds.
type Secrets struct {
	// Values has at least one. The first is the one to present to others.
	Values [][]byte
	// Warning is empty, or tells of a line that was skipped although it may have been meant as a value.
	Warning string
}

// ReadSecrets reads one value from each line, and refuses one of fewer than minLength bytes.
// It skips comments and blank lines, and the spaces around a line, which nobody can see.
// Neither an error nor a warning holds any of the content.
func ReadSecrets(path string, minLength int) (Secrets, error) {
	lines, err := ReadLines(path)
	if err != nil {
		return Secrets{}, err
	}
	var secrets Secrets
	for _, l := range lines {
		line, where := []byte(l.Text), l.Where
		switch {
		case bytes.ContainsAny(line, "\x00"):
			return Secrets{}, fmt.Errorf("%s is not text; save the file as UTF-8, or make a new one with `openssl rand -hex 32`", where)
		case commentedWord.Match(line):
			secrets.Warning = where + " begins with #, so it is a comment and opens nothing; if it is meant as a password or secret, choose one that does not"
		case l.IsComment():
		case bytes.HasPrefix(line, []byte("-----BEGIN")):
			return Secrets{}, fmt.Errorf("%s begins a PEM block, of which each line would count as a password or secret; make the file with `openssl rand -hex 32`", where)
		case len(line) < minLength:
			return Secrets{}, fmt.Errorf("%s is too short, and could be guessed; it needs at least %d characters, such as those of `openssl rand -hex 32`", where, minLength)
		default:
			secrets.Values = append(secrets.Values, line)
		}
	}
	if len(secrets.Values) == 0 {
		return Secrets{}, fmt.Errorf("%s is empty or holds only comments; put the password or secret on a line that does not begin with #", path)
	}
	return secrets, nil
}
