package blob

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// signer returns a function that opens a mock bucket, sends it a request, and tells the id of the key that signed it.
func signer(t *testing.T) func() (string, error) {
	cachedRole.Expire()
	var authorization atomic.Value
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			t.Error("a request was sent unsigned")
		}
		authorization.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusNoContent)
	})
	return func() (string, error) {
		s, err := Open("s3://bucket?region=here&endpoint="+endpoint, Options{})
		must(t, err)
		if err := s.Delete(t.Context(), "a"); err != nil {
			return "", err
		}
		return regexp.MustCompile(`Credential=([^/]*)`).FindStringSubmatch(authorization.Load().(string))[1], nil
	}
}

func expectSigner(t *testing.T, sign func() (string, error), want string) {
	t.Helper()
	if got, err := sign(); err != nil || got != want {
		t.Fatalf("signed by %q, %v; want %q", got, err, want)
	}
}

func expectRefusal(t *testing.T, sign func() (string, error), texts ...string) {
	t.Helper()
	_, err := sign()
	for _, text := range texts {
		if got := fmt.Sprint(err); !strings.Contains(got, text) || strings.Contains(got, "hunter2") {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func roleAnswer(id string, life time.Duration) []byte {
	return fmt.Appendf(nil, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"s","Token":"t","Expiration":%q}`, id, time.Now().Add(life).Format(time.RFC3339))
}

// useMetadata turns the metadata service on, once it points at a mock.
func useMetadata(t *testing.T, handler http.HandlerFunc) {
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", serve(t, handler)+"/")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "")
}

// instanceRole gives out the keys instance1, instance2 and so on, and counts them.
func instanceRole(t *testing.T, life time.Duration) *atomic.Int32 {
	issued := new(atomic.Int32)
	useMetadata(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/latest/api/token":
			_, _ = w.Write([]byte("token"))
		case r.Header.Get("X-aws-ec2-metadata-token") != "token":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/security-credentials/"):
			_, _ = w.Write([]byte("backups"))
		default:
			_, _ = w.Write(roleAnswer(fmt.Sprint("instance", issued.Add(1)), life))
		}
	})
	return issued
}

// fileIn names a file in a variable, and returns a function that writes it.
func fileIn(t *testing.T, variable string) func(content string) {
	path := filepath.Join(t.TempDir(), "file")
	t.Setenv(variable, path)
	return func(content string) { must(t, os.WriteFile(path, []byte(content), 0o600)) }
}

func TestVariablesComeBeforeTheFileAndTheFileBeforeARole(t *testing.T) {
	sign, write := signer(t), fileIn(t, "AWS_SHARED_CREDENTIALS_FILE")
	instanceRole(t, time.Hour)
	expectSigner(t, sign, "instance1")
	write("[default]\naws_access_key_id = file\naws_secret_access_key = s\n")
	expectSigner(t, sign, "file")
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	expectSigner(t, sign, "file")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	expectSigner(t, sign, "variable")
}

func TestKeysComeFromTheSharedFileAndFollowIt(t *testing.T) {
	write := fileIn(t, "AWS_SHARED_CREDENTIALS_FILE")
	t.Setenv("AWS_PROFILE", "night")
	s, err := Open("s3://bucket?endpoint=127.0.0.1:1", Options{})
	must(t, err)
	for _, id := range []string{"old", "new"} {
		write("[default]\naws_access_key_id = other\n[night]\naws_access_key_id = " + id + "\naws_secret_access_key = s\n")
		if got, err := s.(*bucket).client.GetCreds(); err != nil || got.AccessKeyID != id {
			t.Errorf("got %q, %v; want %q", got.AccessKeyID, err, id)
		}
	}
}

func TestASecretInTheSharedFileIsUsedAsGiven(t *testing.T) {
	write := fileIn(t, "AWS_SHARED_CREDENTIALS_FILE")
	for _, secret := range []string{"a#b", "a;b", "#a", "a #b", `ab\`, "a=b:c", "a%(aws_access_key_id)sb"} {
		write("\uFEFF# keys\r\n[default]\r\naws_secret_access_key = " + secret + "\r\naws_access_key_id = id\r\n")
		if got, err := (keyChain{}).Retrieve(); err != nil || got.SecretAccessKey != secret {
			t.Errorf("got %q, %v; want %q", got.SecretAccessKey, err, secret)
		}
	}
}

func TestAFaultyFileDoesNotLeadToTheRole(t *testing.T) {
	sign, write, issued := signer(t), fileIn(t, "AWS_SHARED_CREDENTIALS_FILE"), instanceRole(t, time.Hour)
	write("[default]\nhunter2\n")
	expectRefusal(t, sign, "check its form")
	write("[default]\naws_secret_access_key = hunter2\n")
	expectRefusal(t, sign, "[default]", "aws_access_key_id")
	t.Setenv("AWS_PROFILE", "night")
	expectRefusal(t, sign, "[night]", "AWS_PROFILE")
	if issued.Load() != 0 {
		t.Error("the role was asked")
	}
}

func TestARolesKeysAreKeptUntilTheyNearTheirEnd(t *testing.T) {
	for life, second := range map[time.Duration]string{time.Hour: "instance1", -time.Second: "instance2"} {
		sign := signer(t)
		instanceRole(t, life)
		expectSigner(t, sign, "instance1")
		expectSigner(t, sign, second)
	}
}

func TestContainersAndWebIdentitiesDoNotAskTheInstance(t *testing.T) {
	issued := instanceRole(t, time.Hour)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(roleAnswer("container", time.Hour))
	}))
	expectSigner(t, signer(t), "container")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	expectSigner(t, signer(t), "container")

	t.Setenv("AWS_ENDPOINT_URL_STS", serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult>
			<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey></Credentials>
			</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, r.FormValue("WebIdentityToken"))
	}))
	fileIn(t, "AWS_WEB_IDENTITY_TOKEN_FILE")("web")
	expectSigner(t, signer(t), "web")
	if issued.Load() != 0 {
		t.Error("the instance was asked")
	}
}

func TestHavingNoKeysIsExplained(t *testing.T) {
	sign := signer(t)
	useMetadata(t, func(http.ResponseWriter, *http.Request) { t.Error("the service was asked, though it is disabled") })
	t.Setenv("AWS_EC2_METADATA_DISABLED", "True")
	expectRefusal(t, sign, "no S3 credentials", "AWS_EC2_METADATA_DISABLED", "AWS_ACCESS_KEY_ID")

	useMetadata(t, http.NotFound)
	expectRefusal(t, sign, "no S3 credentials", "404", "AWS_ACCESS_KEY_ID")

	useMetadata(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(roleAnswer("", time.Hour)) })
	expectRefusal(t, sign, "no S3 credentials", "holds no keys")

	defer func(was time.Duration) { roleTimeout = was }(roleTimeout)
	roleTimeout = 100 * time.Millisecond
	useMetadata(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	expectRefusal(t, sign, "no S3 credentials", "deadline exceeded")
}
