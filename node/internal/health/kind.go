package health

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
)

// Kind is what all problems with one code have in common.
type Kind struct {
	Code     string
	Severity admin.Severity
	// Unfit is set if the member that has the problem should get no clients. A lost
	// quorum or another member's trouble never makes a member unfit.
	Unfit bool
}

var kinds []Kind

// Kinds lists every kind of problem, sorted by code.
func Kinds() []Kind {
	return slices.SortedFunc(slices.Values(kinds), func(a, b Kind) int { return cmp.Compare(a.Code, b.Code) })
}

func define(kind Kind) Kind {
	kinds = append(kinds, kind)
	return kind
}

func warning(code string) Kind  { return define(Kind{Code: code, Severity: admin.Warning}) }
func critical(code string) Kind { return define(Kind{Code: code, Severity: admin.Critical}) }

// unfit defines a critical problem that also fails its member's /readyz.
func unfit(code string) Kind { return define(Kind{Code: code, Severity: admin.Critical, Unfit: true}) }

// details is what a rule says about one problem.
type details struct {
	member, tag string // what it is about
	what, next  string // plain words, with no command and no backtick
	commands    []admin.Command
	// occurrence lets an admin dismiss the problem. It must stay the same while the
	// problem lasts, across restarts too, and differ when the problem happens anew.
	// Leave it empty for a problem that ends by itself once its cause is mended.
	occurrence string
}

func (k Kind) problem(d details) admin.Problem {
	problem := admin.Problem{
		Code: k.Code, Severity: k.Severity, Unfit: k.Unfit,
		Member: d.member, Tag: d.tag, What: d.what, Next: d.next, Commands: d.commands,
	}
	if d.occurrence != "" {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", k.Code, d.member, d.tag, d.occurrence))
		problem.ID = fmt.Sprintf("%x", sum[:6])
		problem.Commands = append(slices.Clone(d.commands), dismissCommand(problem.ID))
	}
	return problem
}

// is reports whether problem is of this kind.
func (k Kind) is(problem admin.Problem) bool { return problem.Code == k.Code }

func list(names []string) string { return strings.Join(names, ", ") }

// run makes a list of one command.
func run(to, line string) []admin.Command { return []admin.Command{{To: to, Run: line}} }
