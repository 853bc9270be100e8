package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestEveryMutantStillApplies(t *testing.T) {
	for _, m := range mutants {
		sources, err := m.sources("../..")
		if err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
		for path, text := range sources {
			if _, err := parser.ParseFile(token.NewFileSet(), path, text, 0); err != nil {
				t.Errorf("%s: %v", m.name, err)
			}
		}
	}
}

func TestAnEditMustMatchExactlyOnce(t *testing.T) {
	for _, old := range []string{"no such text", "func "} {
		if _, err := simulated("drifted", edit{"crdt/frame.go", old, ""}).sources("../.."); err == nil {
			t.Errorf("an edit of %q applied", old)
		}
	}
}
