package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// sources returns the mutated text of each file that m edits, by absolute path.
func (m mutant) sources(root string) (map[string]string, error) {
	sources := map[string]string{}
	for _, e := range m.edits {
		path := filepath.Join(root, e.file)
		if _, read := sources[path]; !read {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			sources[path] = string(text)
		}
		if n := strings.Count(sources[path], e.old); n != 1 {
			return nil, fmt.Errorf("%s holds %q %d times, not once: bring integration/mutants/mutants.go up to date", e.file, e.old, n)
		}
		sources[path] = strings.Replace(sources[path], e.old, e.new, 1)
	}
	return sources, nil
}

// overlay writes the mutated files into dir, and returns the file for go's -overlay flag.
func (m mutant) overlay(root, dir string) (string, error) {
	sources, err := m.sources(root)
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for path, text := range sources {
		replace[path] = filepath.Join(dir, fmt.Sprintf("%d.go", len(replace)))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	encoded, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	file := filepath.Join(dir, "overlay.json")
	return file, os.WriteFile(file, encoded, 0o600)
}
