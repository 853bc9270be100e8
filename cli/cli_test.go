package cli

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
	"github.com/sluicedb/sluice/node/admin/words"
)

func run(t *testing.T, line string) (output string, code int) {
	t.Helper()
	var out strings.Builder
	p := Process{Stdin: strings.NewReader("y\n"), Stdout: &out, Stderr: &out, Getenv: func(name string) string {
		return map[string]string{"SLUICE_URL": "unset"}[name] // so that a mistake here dials nothing
	}}
	code = p.Run(t.Context(), strings.Fields("sluice "+line))
	return out.String(), code
}

func TestUsageErrorsSuggestTheFix(t *testing.T) {
	for line, want := range map[string]string{
		"node":                                        "needs a command: start, status",
		"node stauts":                                 "did you mean `sluice node status`?",
		"flush":                                       "did you mean `sluice node admin flush`?",
		"help nosuch":                                 "nosuch",
		"node start --alow-flush":                     "did you mean `--allow-flush`?",
		"node start --allow-flush false":              "--flag=false",
		"node start --port":                           "needs an argument: --port",
		"--port 70000":                                "from 0 to 65535",
		"--cache-size 1,5GB":                          "such as 256MiB",
		"-p7000":                                      "a space between -p and its value",
		"node start -Lwarn":                           "a space between -L and its value",
		"node start --prot 7000":                      "did you mean `--port`?",
		"-H soon":                                     "such as 0.5",
		"--fsync never":                               "everysec, always",
		"lab --flush-retention 24":                    "a time with its unit",
		"node start --flush-retention 7":              "a time with its unit",
		"node admin fixture load seed":                "flush --to NAME",
		"node admin fixture save a b":                 `unexpected argument "b"; it takes one NAME`,
		"node admin fixture save --json a -u x":       "redis://HOST:PORT",
		"node admin fixture save a --url":             "needs an argument: --url",
		"lab --nodes 0":                               "--nodes",
		"-p 7000 node admin flush --yes":              "put flags after it",
		"node --url x status":                         "after its last word",
		"node status -p 7000":                         "--url redis://HOST:PORT",
		"node status --url=":                          "redis://HOST:PORT",
		"node status -u localhost:7000":               "redis://HOST:PORT",
		"node status -u redis://:hunter2/@h":          "percent-encoded",
		"node status -u http://h":                     "USER:PASSWORD@",
		"node status redis://a:hunter2@h":             "follows --url",
		"node status redis://hunter2@h":               "follows --url",
		"node admin remove -u redis://h":              "--name NAME",
		"node admin recover -u redis://h -D d":        "either --url",
		"node wait -u redis://h --timeout 0":          "above zero",
		"node wait -u redis://h --tls-ca-file ca.pem": "rediss://",
	} {
		if got, code := run(t, line); code != exitUsage || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: exit status %d, output %q; want %q", line, code, got, want)
		}
	}
}

func TestHelpAndVersion(t *testing.T) {
	for line, want := range map[string]string{
		"": "sluice lab", "help node": "status", "node start -h": "--seed-addrs", "node admin flush --help": "--force",
		"node admin fixture save seed -h": "replaces any fixture",
		"version":                         node.Version, "--version": node.Version, "version --json --yes": `{"version":`,
	} {
		if got, code := run(t, line); code != exitDone || !strings.Contains(got, want) {
			t.Errorf("%s: exit status %d, output %q; want %q", line, code, got, want)
		}
	}
}

func TestVariablesAloneStartANode(t *testing.T) {
	for port, want := range map[string]string{"many": "SLUICE_PORT is", "tcp://10.0.0.1:6379": "sluice lab"} {
		var out strings.Builder
		p := Process{Stdout: &out, Stderr: &out, Getenv: func(name string) string { return map[string]string{"SLUICE_PORT": port}[name] }}
		p.Run(t.Context(), []string{"sluice"})
		if !strings.Contains(out.String(), want) {
			t.Errorf("SLUICE_PORT=%s: output %q; want %q", port, out.String(), want)
		}
	}
}

func configFrom(t *testing.T, file string, env map[string]string, flags ...string) (config node.Config, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sluice.toml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	p := Process{Getenv: func(name string) string { return env[name] }}
	app := cli.App{Flags: startFlags(false), Action: func(c *cli.Context) (err error) {
		config, err = p.nodeConfig(c)
		return err
	}}
	err = app.Run(append([]string{"sluice", "--config", path}, flags...))
	return config, err
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	file := "port = 1\nmax-clients = 1\nmax_transfers = 1\nallow-flush = true\nheartbeat-time = 0.25\ncache-size = '2MiB'\nseed-addrs = ['a:1', 'b:2']\n"
	env := map[string]string{"SLUICE_PORT": "2", "SLUICE_MAX_CLIENTS": "2", "SLUICE_FSYNC": "always", "SLUICE_INSECURE": "1"}
	want := node.DefaultConfig()
	want.Port, want.MaxClients, want.MaxTransfers, want.Addr = 0, 2, 1, "127.0.0.1:0"
	want.Heartbeat, want.CacheSize, want.Seeds = 250*time.Millisecond, 2<<20, []string{"a:1", "b:2"}
	want.FsyncAlways, want.Insecure = true, true
	if got, err := configFrom(t, file, env, "-p", "0", "--allow-flush=false"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
	got, err := configFrom(t, file, nil, "-s", "c:1 d:2,e:3", "-s", "f:4", "-p", "0", "-a", "127.0.0.1:9720")
	if err != nil || strings.Join(got.Seeds, " ") != "c:1 d:2 e:3 f:4" || got.Addr != "127.0.0.1:9720" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestConfigFileErrorsNameTheirCause(t *testing.T) {
	for file, want := range map[string]string{
		"prot = 1":                     "unknown key \"prot\"",
		"[server]\nport = 1":           "outside any [table]",
		"port = 'many'":                "port in ",
		"bind = ['a', 'b']":            "must be one string",
		"disk-dir = ''\ndisk_dir = ''": "twice",
		"port = 1\nbind = hunter2":     "line 2",
	} {
		if _, err := configFrom(t, file, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestEverySettingHasAFlagAndIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/reference/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	var config node.Config
	fields := reflect.TypeOf(config).NumField() - len([]string{"Stdout", "Stderr", "Blocked", "Shutdown"})
	for _, group := range settingsOf(&config) {
		for _, s := range group.settings {
			fields--
			if !strings.Contains(string(page), "`--"+s.name+"`") {
				t.Errorf("docs/reference/cli.md lacks --%s", s.name)
			}
		}
	}
	if fields != 0 {
		t.Errorf("%d fields of node.Config have no flag", fields)
	}
}

func TestAFlushRetentionTakesWhatStatusPrints(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "1d": 24 * time.Hour, "30d": 720 * time.Hour, "12h": 12 * time.Hour, "1h30m": 90 * time.Minute} {
		var got time.Duration
		if err := flushRetention(&got).set(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
		if printed := words.Span(want.Seconds()); want > 0 && printed != text {
			t.Errorf("%s is printed as %s", text, printed)
		}
	}
}
