package main

import (
	"strings"
	"testing"
)

func TestASoakFailsOnlyForGrowthAfterItsFirstThird(t *testing.T) {
	flat := []thirds{{10, 200, 219}, {5, 40, 56}, {0, 20, 24}, {30, 30, 34}}
	leaky := []thirds{{200, 200, 221}, {40, 40, 40}, {20, 20, 25}, {30, 30, 35}}
	ignore := func(string, float64) {}
	if err := judgeGrowth([][]thirds{flat}, ignore); err != nil {
		t.Errorf("a flat node: %v", err)
	}
	err := judgeGrowth([][]thirds{flat, leaky}, ignore)
	if err == nil || strings.Count(err.Error(), "node 2") != 3 || strings.Contains(err.Error(), "log") {
		t.Errorf("a node whose memory, files and descriptors grow: %v", err)
	}
}
