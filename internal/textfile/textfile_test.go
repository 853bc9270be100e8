package textfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLines(t *testing.T) {
	for _, content := range []string{
		"é 1\nb", " é 1 \r\nb\t", "é 1\r\nb\r\n", "é 1\rb\r", "\n \né 1\n\nb\n\n", "\uFEFFé 1\n\uFEFFb\n",
		"\xff\xfe\xe9\x00 \x001\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00 \x001\x00\n\x00b",
	} {
		lines, err := Lines(file(t, content))
		if got := fmt.Sprintf("%q", lines); err != nil || got != `["é 1" "b"]` {
			t.Errorf("%q: got %s, %v", content, got, err)
		}
	}
	for _, content := range []string{"", "\uFEFF \r\n", "\xff\xfehunter2", strings.Repeat("hunter2", 1<<18)} {
		path := file(t, content)
		if _, err := Lines(path); err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20q: got %v", content, err)
		}
	}
}
