package engine

import (
	"bytes"

	"github.com/sluicedb/sluice/internal/glob"
)

// ErrLongPattern refuses a pattern of more than glob.MaxPattern bytes.
var ErrLongPattern = Limit(BadArgument("a pattern may have at most 4096 bytes"))

// MatchesName matches a lower-case name against a pattern in any case.
func MatchesName(pattern []byte, name string) bool {
	return glob.Match(bytes.ToLower(pattern), []byte(name))
}
