package waiting

import (
	"testing"
	"time"
)

func wantsOf(lines ...string) (wants []Want) {
	for _, line := range lines {
		wants = append(wants, Want{Line: line, Watch: func(func()) func() { return func() {} }})
	}
	return wants
}

func TestATurnAtOneKeyDoesNotJumpTheLineOfAnEarlierKey(t *testing.T) {
	all, now := New(), time.Now()
	earlier, later := all.Join(wantsOf("a")), all.Join(wantsOf("a", "b"))
	if turn := later.Turn(now, []int{0, 1}); turn != 0 {
		t.Errorf("the first in line for b waits %v", turn)
	}
	if first, second := earlier.Turn(now, []int{1}), later.Turn(now, []int{1, 1}); first != 0 || second != courtesy {
		t.Errorf("with something in both keys, the turns come in %v and %v", first, second)
	}
}
