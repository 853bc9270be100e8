package main

import (
	"strings"
	"testing"
)

func TestASoakFailsOnlyForGrowthAfterItsFirstThird(t *testing.T) {
	flat := []thirds{{10, 200, 219}, {0, 20, 28}, {30, 30, 34}}
	leaky := []thirds{{200, 200, 221}, {20, 20, 20}, {30, 30, 35}}
	ignore := func(string, float64) {}
	if err := judgeGrowth([][]thirds{flat}, ignore); err != nil {
		t.Errorf("a flat node: %v", err)
	}
	err := judgeGrowth([][]thirds{flat, leaky}, ignore)
	if err == nil || strings.Count(err.Error(), "node 2") != 2 || strings.Contains(err.Error(), "disk") {
		t.Errorf("a node whose memory and descriptors grow: %v", err)
	}
}
