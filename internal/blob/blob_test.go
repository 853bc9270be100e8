package blob

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The contract that every Store keeps is tested in integration/, beside a real S3 server.

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func variables(pairs map[string]string) Options {
	return Options{Getenv: func(name string) string { return pairs[name] }}
}

var withKeys = variables(map[string]string{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_REGION": "here"})

func TestBadURLsAreExplainedAndNotQuoted(t *testing.T) {
	for url, want := range map[string]string{
		"":                           "file:///path",
		"/var/backups":               "file:///path",
		"file://backups/a":           "absolute path",
		"file:///a?b":                "absolute path",
		"file:///a#b":                "%23",
		"s3://":                      "name of a bucket",
		"s3://127.0.0.1:9000/bucket": "?endpoint=",
		"s3://bucket/a/../b":         "prefix",
		"s3://id:hunter2@bucket/a":   "AWS_SECRET_ACCESS_KEY",
		"s3://id:hunter2/x@bucket/a": "s3://bucket/prefix",
		"s3://bucket?secret=hunter2": "only endpoint and region",
		"s3://bucket?endpoint=http://id:hunter2@127.0.0.1:1": "no credentials",
	} {
		if _, err := Open(url, withKeys); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %q", url, err, want)
		}
	}
}

func TestOnePlaceHasOneName(t *testing.T) {
	for url, want := range map[string]string{
		"file://localhost/a//b/":                               "file:///a/b",
		"s3://bucket/a/?region=x&endpoint=127.0.0.1:1":         "s3://bucket/a?endpoint=http://127.0.0.1:1",
		"s3://bucket/a?endpoint=http%3A%2F%2F127.0.0.1%3A1%2F": "s3://bucket/a?endpoint=http://127.0.0.1:1",
	} {
		if s, err := Open(url, withKeys); err != nil || s.String() != want {
			t.Errorf("%s: %v, %v", url, s, err)
		}
	}
}

func TestConfinedFolderStaysUnderItsRoot(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	opts := Options{Root: root, Confined: true}
	must(t, os.Symlink(outside, root+"/link"))
	for _, path := range []string{outside, root + "2", root + "/../x", root + "/%2e%2e/x", root + "/link", root + "/link/x"} {
		if _, err := Open("file://"+path, opts); err == nil || !strings.Contains(err.Error(), "--backup-root") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := Open("file://"+root, Options{Confined: true}); err == nil || !strings.Contains(err.Error(), "--backup-root") {
		t.Errorf("with no root: %v", err)
	}
	s, err := Open("file://"+root+"/later", opts)
	must(t, err, os.Symlink(outside, root+"/later"))
	if s.Put(t.Context(), "a", nil) == nil {
		t.Error("wrote through a link that was made after Open")
	}
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("outside the root: %v", left)
	}
}

func TestFolderRemovesOnlyStaleTemporaryFiles(t *testing.T) {
	dir, longAgo := t.TempDir(), time.Now().Add(-2*staleAfter)
	stale, fresh, kept := filepath.Join(dir, tempPrefix+"1"), filepath.Join(dir, tempPrefix+"2"), filepath.Join(dir, "kept")
	s, err := Open("file://"+dir, Options{})
	must(t, err, os.WriteFile(stale, nil, 0o600), os.WriteFile(fresh, nil, 0o600), os.WriteFile(kept, nil, 0o600),
		os.Chtimes(stale, longAgo, longAgo), os.Chtimes(kept, longAgo, longAgo))
	must(t, s.Put(t.Context(), "a/b", nil), s.Delete(t.Context(), "a/b"))
	if left, _ := filepath.Glob(dir + "/*"); len(left) != 2 || left[0] != fresh || left[1] != kept {
		t.Errorf("left %v", left)
	}
}

func TestKeysComeFromTheSharedFileAndFollowIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "credentials")
	keys := accessKeys(variables(map[string]string{"AWS_SHARED_CREDENTIALS_FILE": path, "AWS_PROFILE": "night"}).Getenv)
	for _, keys := range []accessKeys{keys, variables(nil).Getenv} {
		if _, err := keys.Retrieve(); err == nil || !strings.Contains(err.Error(), "AWS_ACCESS_KEY_ID") {
			t.Errorf("with no keys: %v", err)
		}
	}
	for _, id := range []string{"old", "new"} {
		must(t, os.WriteFile(path, []byte("[default]\naws_access_key_id = other\n[night]\naws_access_key_id = "+id+"\naws_secret_access_key = s\n"), 0o600))
		if got, err := keys.Retrieve(); err != nil || got.AccessKeyID != id {
			t.Errorf("got %q, %v; want %q", got.AccessKeyID, err, id)
		}
	}
}

func TestSilentServerFailsTheRequest(t *testing.T) {
	silence = 600 * time.Millisecond
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	s, err := Open("s3://bucket?endpoint="+server.URL, withKeys)
	must(t, err)
	if _, err := s.Get(t.Context(), "a"); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestASecretInTheSharedFileIsUsedAsGiven(t *testing.T) {
	path := filepath.Join(t.TempDir(), "credentials")
	keys := accessKeys(variables(map[string]string{"AWS_SHARED_CREDENTIALS_FILE": path}).Getenv)
	for _, secret := range []string{"a#b", "a;b", "#a", "a #b", `ab\`, "a=b:c", "a%(aws_access_key_id)sb"} {
		content := "\uFEFF# keys\r\n[default]\r\naws_secret_access_key = " + secret + "\r\naws_access_key_id = id\r\n"
		must(t, os.WriteFile(path, []byte(content), 0o600))
		if got, err := keys.Retrieve(); err != nil || got.SecretAccessKey != secret {
			t.Errorf("got %q, %v; want %q", got.SecretAccessKey, err, secret)
		}
	}
}

// Signing a URL sends nothing, and shows where a request would go.
func TestAnEndpointIsUsedAsGiven(t *testing.T) {
	for _, host := range []string{"s3.eu-west-1.amazonaws.com", "s3.dualstack.eu-west-1.amazonaws.com", "s3-fips.us-east-2.amazonaws.com", "s3.example.com"} {
		s, err := Open("s3://bucket?endpoint="+host, withKeys)
		must(t, err)
		signed, err := s.(*bucket).client.PresignedGetObject(t.Context(), "bucket", "a", time.Minute, nil)
		if err != nil || strings.TrimPrefix(signed.Host, "bucket.") != host {
			t.Errorf("%s: got %v, %v", host, signed, err)
		}
	}
	if _, err := Open("s3://bucket?endpoint=s3.eu-west-1.amazonaws.com&region=us-east-2", withKeys); err == nil {
		t.Error("an endpoint was taken with another region than its own")
	}
}
