package command

import (
	"bytes"

	"github.com/sluicedb/sluice/internal/glob"
)

const maxPattern = glob.MaxPattern

var errLongPattern = limitError{badArgument("a pattern may have at most 4096 bytes")}

// matchesName matches a lower-case name against a pattern in any case.
func matchesName(pattern []byte, name string) bool {
	return glob.Match(bytes.ToLower(pattern), []byte(name))
}
