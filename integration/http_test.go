package integration

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// withHTTP gives a node that has yet to start an HTTP port, and returns its URL.
func withHTTP(t *testing.T, n *harness.Node) string {
	t.Helper()
	addr := fmt.Sprintf("127.0.0.1:%d", harness.FreePorts(t, 1))
	n.Flags = append([]string{"--http-addr", addr}, n.Flags...)
	return "http://" + addr
}

// fetch returns the status code, a space and the body, or else the error.
func fetch(client *http.Client, url string, login ...string) string {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err.Error()
	}
	request.Close = true
	if len(login) > 0 {
		request.SetBasicAuth(login[0], login[1])
	}
	reply, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	body, err := io.ReadAll(reply.Body)
	if err := errors.Join(err, reply.Body.Close()); err != nil {
		return err.Error()
	}
	return fmt.Sprint(reply.StatusCode, " ", string(body))
}

func get(url string, login ...string) string {
	return fetch(&http.Client{Timeout: harness.Patience}, url, login...)
}

// awaitHTTP polls until each pattern matches a whole line of one reply.
func awaitHTTP(t *testing.T, url string, patterns ...string) (reply string) {
	t.Helper()
	harness.Eventually(t, func() error {
		reply = get(url)
		for _, pattern := range patterns {
			if !regexp.MustCompile(`(?m)^` + pattern + `$`).MatchString(reply) {
				return fmt.Errorf("no line is %s in:\n%s", pattern, reply)
			}
		}
		return nil
	})
	return reply
}

func TestReadinessNeedsAJoinButNoQuorum(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, harness.Disk)
	url := withHTTP(t, c[1])
	c[1].Start()
	wantText(t, "alive before it joins", get(url+"/healthz"), "200 ok")
	wantText(t, "not ready before it joins", get(url+"/readyz"), "503 ", "LOADING")
	wantText(t, "its page", get(url), "200 ", "not joined")
	c.Start()
	awaitHTTP(t, url+"/readyz", "200 ready")

	c[0].Kill()
	c[2].Kill()
	awaitHTTP(t, url+"/metrics", "sluice_has_leader 0", "sluice_ready 1")
	c[1].Restart()
	awaitHTTP(t, url+"/readyz", "200 ready")

	c.Start()
	wantExit(t, c[0].CLI("node", "admin", "remove", "--name", "b", "--yes"), 0)
	awaitHTTP(t, url+"/readyz", "503 FENCED.*")
	wantText(t, "alive when fenced", get(url+"/healthz"), "200 ok")
}

func TestMetricsFollowTheCluster(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	c := harness.NewCluster(t, 3, harness.Disk, "--allow-flush", "--backup-root", root)
	url := withHTTP(t, c[0]) + "/metrics"
	c[0].Start()
	c[0].Must("SET", "secret-key", "secret-value")
	c.Start()
	c.Sync()
	awaitHTTP(t, url, "sluice_keys 1", `sluice_transfer_bytes_total{direction="sent"} [1-9].*`)
	c[0].Must("FLUSHALL")
	for range 40 { // some of them on a loop
		c[0].Must("INCR", "secret-key")
	}
	c[0].Refuses("NOTALLOWED", "SYSTEM", "FORGETALL")
	stallStream(t, c[0], root, `a"b\c`, "--max-retained", "1MiB")
	c[2].Kill()
	c[0].Must("SET", "k", "secret-value")
	text := awaitHTTP(t, url, "sluice_epoch 1", "sluice_members 3", "sluice_flush_allowed 1", "sluice_has_leader 1", "sluice_keys 2",
		`sluice_commands_total{command="incr"} 40`, `sluice_command_duration_seconds_count [4-9]\d`, `sluice_error_replies_total{code="NOTALLOWED"} 1`,
		`sluice_resets_total{kind="flush",outcome="done"} 1`, `sluice_resets_total{kind="forget",outcome="refused"} 1`,
		`sluice_peer_reachable{peer="b"} 1`, `sluice_peer_reachable{peer="c"} 0`, `sluice_peer_lag_seconds{peer="b"} 0`, `sluice_peer_lag_seconds{peer="c"} [1-9].*`,
		`sluice_tag_state{kind="backup",state="paused",tag="a\\"b\\\\c"} 1`, `sluice_stream_retained_bytes{.*} [1-9].*`,
		`sluice_stream_max_retained_bytes{.*} 1.048576e\+06`, `sluice_cache_bytes [1-9].*`, `sluice_disk_free_bytes [1-9].*`)
	if strings.Contains(text+get(strings.TrimSuffix(url, "metrics")), "secret") {
		t.Error("a key or a value shows")
	}

	manual := harness.Source(t, "docs/reference/monitoring.md")
	for _, name := range regexp.MustCompile(`# TYPE sluice_(\w+)`).FindAllStringSubmatch(text, -1) {
		wantText(t, "the manual", manual, "`"+name[1])
	}
	for _, name := range regexp.MustCompile(`sluice_\w+`).FindAllString(harness.Source(t, "deploy/alerts.yml"), -1) {
		wantText(t, "the metrics that the alerts use", text, "# TYPE "+name+" ")
	}
	lint := exec.Command(harness.Tool(t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(strings.TrimPrefix(text, "200 "))
	wantExit(t, harness.Launch(t, lint).Wait(), 0)
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	wantExit(t, harness.Launch(t, exec.Command(harness.Tool(t, "promtool"), "test", "rules", "testdata/alerts_test.yml")).Wait(), 0, "SUCCESS")
}

func TestThePageNeedsThePasswordAndProfilesTheAdmin(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	url := withHTTP(t, n)
	n.Restart()
	wantText(t, "no login", get(url), "401 ", "--password-file")
	wantText(t, "a wrong one", get(url, "default", adminPassword), "401 ")
	wantText(t, "the user", get(url, "default", userPassword), "200 ", "Members")
	wantText(t, "no user name", get(url, "", userPassword), "200 ")
	wantText(t, "the admin", get(url, "admin", adminPassword), "200 ")
	wantText(t, "the metrics", get(url+"/metrics"), "200 ")
	wantText(t, "profiles by default", get(url+"/debug/pprof/", "admin", adminPassword), "404 ")

	dir := t.TempDir()
	cert, key := filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	n.TLS = issueCertificate(t, cert, key)
	n.RestartWith(append(n.Flags, "--http-pprof", "--tls-cert-file", cert, "--tls-key-file", key)...)
	secure := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: n.TLS}}
	profile := strings.Replace(url, "http", "https", 1) + "/debug/pprof/goroutine?debug=1"
	wantText(t, "without TLS", get(url), "400 ")
	wantText(t, "profiles for the user", fetch(secure, profile, "default", userPassword), "401 ", "admin")
	wantText(t, "profiles for the admin", fetch(secure, profile, "admin", adminPassword), "200 goroutine profile")
}

func TestHTTPPortRefusals(t *testing.T) {
	t.Parallel()
	start := func(flags ...string) harness.Result { return harness.NewNode(t, "a", flags...).Launch().Wait() }
	wantExit(t, start("--http-addr", "9121"), 2, "--http-addr")
	wantExit(t, start("--http-pprof"), 2, "--http-addr")
	wantExit(t, start("--http-addr", "0.0.0.0:0"), 2, "--password-file", "--insecure")
	wantExit(t, start("--http-addr", harness.Start(t).ClientAddr()), 1, "in use", "--http-addr")
}
