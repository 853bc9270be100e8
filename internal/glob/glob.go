// Package glob matches names against Redis's patterns. It imports nothing.
package glob

// MaxPattern is the longest pattern that callers accept.
const MaxPattern = 4096

// Match is Redis's glob: * ? [a-z] [^a] and \. After a mismatch only the
// latest star takes one more byte, so the time is at most the product of the
// lengths, however many stars there are.
func Match(pattern, name []byte) bool {
	var afterStar, retry []byte
	starred := false
	for len(name) > 0 {
		if len(pattern) > 0 && pattern[0] == '*' {
			pattern = pattern[1:]
			if len(pattern) == 0 {
				return true
			}
			afterStar, retry, starred = pattern, name, true
		} else if rest, ok := matchByte(pattern, name[0]); ok {
			pattern, name = rest, name[1:]
		} else if starred {
			retry = retry[1:]
			pattern, name = afterStar, retry
		} else {
			return false
		}
	}
	for len(pattern) > 0 && pattern[0] == '*' {
		pattern = pattern[1:]
	}
	return len(pattern) == 0
}

// matchByte matches c against the first element of pattern, and returns what follows that.
func matchByte(pattern []byte, c byte) (rest []byte, ok bool) {
	switch {
	case len(pattern) == 0:
		return nil, false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == c
	}
	return pattern[1:], pattern[0] == c
}

// matchClass takes the pattern after a bracket. As in Redis, it need not be closed.
func matchClass(class []byte, c byte) (rest []byte, ok bool) {
	negated := len(class) > 0 && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for len(class) > 0 && class[0] != ']' {
		low, high, width := class[0], class[0], 1
		if class[0] == '\\' && len(class) > 1 {
			low, high, width = class[1], class[1], 2
		} else if len(class) > 2 && class[1] == '-' {
			low, high, width = min(class[0], class[2]), max(class[0], class[2]), 3
		}
		ok, class = ok || (low <= c && c <= high), class[width:]
	}
	return class[min(1, len(class)):], ok != negated
}
