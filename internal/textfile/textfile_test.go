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

func TestSecretsReadAlikeHoweverTheyWereSaved(t *testing.T) {
	for _, content := range []string{
		"é 1\nb", " é 1 \r\nb\t", "é 1\r\nb\r\n", "é 1\rb\r", "\n \né 1\n\nb\n\n", "\uFEFFé 1\n\uFEFFb\n",
		"\xff\xfe\xe9\x00 \x001\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00 \x001\x00\n\x00b",
		"# cluster secret\né 1\n  # the old one\nb\n#\n####", "\uFEFF# new\r\né 1\r\n; old\r\n// older\r\nb",
	} {
		secrets, err := ReadSecrets(file(t, content), 1)
		if got := fmt.Sprintf("%q", secrets.Values); err != nil || got != `["é 1" "b"]` || secrets.Warning != "" {
			t.Errorf("%q: got %s, %q, %v", content, got, secrets.Warning, err)
		}
	}
}

func TestACommentedPasswordIsSkippedAloud(t *testing.T) {
	secrets, err := ReadSecrets(file(t, "a#b\n#hunter2\n//c\n;d"), 1)
	if got := fmt.Sprintf("%q", secrets.Values); err != nil || got != `["a#b" "//c" ";d"]` {
		t.Errorf("got %s, %v", got, err)
	}
	if !strings.HasPrefix(secrets.Warning, "line 2 of ") || strings.Contains(secrets.Warning, "hunter2") {
		t.Errorf("the warning is %q", secrets.Warning)
	}
}

func TestRefusalsNameTheFileAndTheCause(t *testing.T) {
	for content, cause := range map[string]string{
		"":                                     "is empty",
		"\uFEFF \r\n":                          "is empty",
		"#hunter2\n":                           "does not begin with #",
		"hunter2\r\n\r\nx":                     "line 3 of",
		"h\x00u\x00n\x00t\x00":                 "not text",
		"-----BEGIN PRIVATE KEY-----\nhunter2": "PEM",
		strings.Repeat("hunter2", 1<<18):       "larger than 1 MiB",
	} {
		path := file(t, content)
		_, err := ReadSecrets(path, 2)
		if got := fmt.Sprint(err); !strings.Contains(got, path) || !strings.Contains(got, cause) || strings.Contains(got, "hunter2") {
			t.Errorf("%.20q: got %v, want %q", content, err, cause)
		}
	}
}
