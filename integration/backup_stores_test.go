package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/internal/blob"
)

// storeContract is what every kind of destination must do. Each rule gets an empty Store.
var storeContract = map[string]func(*testing.T, blob.Store){
	"a file reads back as last written": func(t *testing.T, s blob.Store) {
		for _, content := range []string{"first", "", strings.Repeat("large\x00", 1<<20)} {
			putFile(t, s, "a/b c+é%20/d", content)
			if got, err := getFile(s, "a/b c+é%20/d"); err != nil || got != content {
				t.Fatalf("read %d bytes of %d: %v", len(got), len(content), err)
			}
		}
		expectFiles(t, s, "", fmt.Sprint("a/b c+é%20/d=", 6<<20))
	},
	"a missing file is named": func(t *testing.T, s blob.Store) {
		for _, name := range []string{"gone", "a", "a/gone"} {
			if _, err := getFile(s, name); !errors.Is(err, blob.ErrNotFound) || !strings.Contains(err.Error(), name) {
				t.Errorf("%s: %v", name, err)
			}
			putFile(t, s, "a/b", "")
		}
	},
	"a list is in byte order, and a prefix need not end at a slash": func(t *testing.T, s blob.Store) {
		expectFiles(t, s, "")
		for _, name := range []string{"b", "a0", "a/y/z", "a.x", "a/x"} {
			putFile(t, s, name, name)
		}
		expectFiles(t, s, "", "a.x=3", "a/x=3", "a/y/z=5", "a0=2", "b=1")
		expectFiles(t, s, "a", "a.x=3", "a/x=3", "a/y/z=5", "a0=2")
		expectFiles(t, s, "a/y", "a/y/z=5")
		expectFiles(t, s, "c/")
		for file, err := range s.List(t.Context(), "a/") {
			if err != nil || file.Name != "a/x" {
				t.Error(file, err)
			}
			break // going on after this would panic
		}
	},
	"a list that is cut short says so": func(t *testing.T, s blob.Store) {
		putFile(t, s, "a", "")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for file, err := range s.List(ctx, "") {
			if err != nil || file.Name == "a" {
				return
			}
		}
		t.Error("the list looks empty")
	},
	"a file can be deleted twice": func(t *testing.T, s blob.Store) {
		for _, kept := range [][]string{nil, {"a/c=0"}} {
			if err := errors.Join(s.Delete(t.Context(), "a/b"), s.Delete(t.Context(), "a/b")); err != nil {
				t.Fatal(err)
			}
			expectFiles(t, s, "", kept...)
			putFile(t, s, "a/b", "")
			putFile(t, s, "a/c", "")
		}
	},
	"a name cannot lead outside": func(t *testing.T, s blob.Store) {
		for _, name := range []string{"", ".", "../x", "/x", "a/../../x"} {
			if s.Put(t.Context(), name, nil) == nil {
				t.Errorf("wrote %q", name)
			}
		}
	},
	"nobody sees part of a file": func(t *testing.T, s blob.Store) {
		const size = 256 << 10
		putFile(t, s, "f", strings.Repeat("a", size))
		var writers sync.WaitGroup
		defer writers.Wait()
		for _, letter := range []byte("bc") {
			writers.Go(func() {
				for range 10 {
					if err := s.Put(t.Context(), "f", bytes.Repeat([]byte{letter}, size)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		for range 20 {
			if got, err := getFile(s, "f"); err != nil || len(got) != size || strings.Count(got, got[:1]) != size {
				t.Fatalf("read a mixed file of %d bytes: %v", len(got), err)
			}
			expectFiles(t, s, "", fmt.Sprint("f=", size))
		}
	},
}

func TestEveryDestinationKeepsTheContract(t *testing.T) {
	check := func(t *testing.T, open func(name string) (blob.Store, error)) {
		for name, rule := range storeContract {
			t.Run(name, func(t *testing.T) {
				s, err := open(strings.ReplaceAll(name, " ", "-"))
				if err != nil {
					t.Fatal(err)
				}
				rule(t, s)
			})
		}
	}
	t.Run("memory", func(t *testing.T) {
		check(t, func(string) (blob.Store, error) { return new(blob.Memory), nil })
	})
	for kind, confined := range map[string]bool{"folder": false, "confined folder": true} {
		t.Run(kind, func(t *testing.T) {
			root := t.TempDir()
			check(t, func(name string) (blob.Store, error) {
				return blob.Open("file://"+root+"/new/"+name, blob.Options{Root: root, Confined: confined})
			})
		})
	}
	t.Run("s3", func(t *testing.T) {
		server := harness.StartS3(t)
		t.Setenv("AWS_ACCESS_KEY_ID", harness.S3AccessKey)
		t.Setenv("AWS_SECRET_ACCESS_KEY", harness.S3SecretKey)
		check(t, func(name string) (blob.Store, error) { return blob.Open(server.URL(name), blob.Options{}) })
	})
}

func putFile(t *testing.T, s blob.Store, name, content string) {
	t.Helper()
	if err := s.Put(t.Context(), name, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

func getFile(s blob.Store, name string) (string, error) {
	file, err := s.Get(context.Background(), name)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(file)
	return string(content), errors.Join(err, file.Close())
}

// listFiles returns name=size for each file.
func listFiles(t *testing.T, s blob.Store, prefix string) (files []string) {
	t.Helper()
	for file, err := range s.List(t.Context(), prefix) {
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, fmt.Sprint(file.Name, "=", file.Size))
	}
	return files
}

func expectFiles(t *testing.T, s blob.Store, prefix string, want ...string) {
	t.Helper()
	if got := listFiles(t, s, prefix); !slices.Equal(got, want) {
		t.Fatalf("the files under %q are %q, want %q", prefix, got, want)
	}
}
