package node

import (
	"regexp"
	"runtime/debug"
	"strings"
)

const (
	module = "github.com/sluicedb/sluice"
	// release is the number under which this source is published.
	release = "0.2.0"
)

// Version names this build. It is a release's number, as in 0.2.0, for a commit with that tag and for a source
// with no history. For any other commit the start of its hash follows, as in 0.2.0+1a2b3c4, and then .dirty if files were changed.
var Version = versionOf(moduleVersion())

// moduleVersion returns what the go command has recorded for Sluice, which a program that embeds it has as a dependency.
func moduleVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if m.Path == module && m.Replace == nil {
				return m.Version
			}
		}
	}
	return ""
}

// untagged matches the end of the version that the go command makes up for a commit: its time and its hash.
var untagged = regexp.MustCompile(`\d{14}-([0-9a-f]{7})[0-9a-f]{5}$`)

func versionOf(recorded string) string {
	recorded, dirty := strings.CutSuffix(recorded, "+dirty")
	number, marks := release, []string{}
	if commit := untagged.FindStringSubmatch(recorded); commit != nil {
		marks = append(marks, commit[1])
	} else if tag, tagged := strings.CutPrefix(recorded, "v"); tagged {
		number = tag
	}
	if dirty {
		marks = append(marks, "dirty")
	}
	if len(marks) == 0 {
		return number
	}
	return number + "+" + strings.Join(marks, ".")
}
