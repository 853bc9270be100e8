package admin

import (
	"fmt"
	"strings"
)

// LevelHold is a member that keeps its cluster's level from rising.
type LevelHold struct {
	Member string     `json:"member"`
	Reason HoldReason `json:"reason"`
}

// HoldReason says why a member holds the level.
type HoldReason string

// The reasons for a hold.
const (
	HeldByRelease HoldReason = "older_release" // it cannot read the next level
	HeldByFlag    HoldReason = "hold_level"    // it runs with --hold-level
	HeldByAbsence HoldReason = "unreachable"   // it does not answer, so it may have been rolled back
)

// HoldSteps lists what an operator must do to end the holds.
func HoldSteps(holds []LevelHold) string {
	wording := map[HoldReason]string{
		HeldByRelease: "upgrade %s",
		HeldByFlag:    "restart %s without --hold-level",
		HeldByAbsence: "start %s with the new release or remove it",
	}
	steps := make([]string, len(holds))
	for i, hold := range holds {
		steps[i] = hold.Member + ": " + string(hold.Reason) // a later release may have more reasons
		if format, known := wording[hold.Reason]; known {
			steps[i] = fmt.Sprintf(format, hold.Member)
		}
	}
	return strings.Join(steps, ", ")
}
