package integration

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// runContainers starts three nodes with the settings that a deployment gives its containers, moved to loopback. Each of
// the probes, which run with those settings too, must fail before a node starts and pass once it is ready. It does all that
// again with TLS added to the settings.
func runContainers(t *testing.T, host func(int) string, settings func(int) map[string]string, probes ...[]string) {
	t.Helper()
	for _, scheme := range []string{"redis", "rediss"} {
		t.Run(scheme, func(t *testing.T) {
			secrets, first := t.TempDir(), harness.FreePorts(t, 9)
			harness.WriteFile(t, filepath.Join(secrets, "password"), userPassword)
			harness.WriteFile(t, filepath.Join(secrets, "admin-password"), adminPassword)
			harness.WriteFile(t, filepath.Join(secrets, "cluster-secret"), "the secret of this test's cluster")
			login := " --url " + scheme + "://127.0.0.1:6379 --password-file /run/secrets/password"
			var added []string
			if scheme == "rediss" {
				issueCertificate(t, filepath.Join(secrets, "cert.pem"), filepath.Join(secrets, "key.pem"))
				added = []string{"SLUICE_TLS_CERT_FILE=/run/secrets/cert.pem", "SLUICE_TLS_KEY_FILE=/run/secrets/key.pem"}
				login += " --tls-ca-file /run/secrets/cert.pem"
			}
			var containers []container
			for i := range 3 {
				pairs := []string{"0.0.0.0", "127.0.0.1", "/run/secrets", secrets, "/data", t.TempDir(), "6379", strconv.Itoa(first + 3 + i), "9121", strconv.Itoa(first + 6 + i)}
				for j := range 3 {
					pairs = append(pairs, host(j)+":9720", fmt.Sprintf("127.0.0.1:%d", first+j))
				}
				c := container{moved: strings.NewReplacer(pairs...), env: slices.Clone(added)}
				for name, value := range settings(i) {
					c.env = append(c.env, name+"="+value)
				}
				c.probe(t, 1, probes)
				harness.Launch(t, c.command("node start --port 6379"))
				containers = append(containers, c)
			}
			for _, c := range containers {
				if out, err := c.command("node wait --members 3 --timeout 1m" + login).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
				if out, _ := c.command("node admin remove --name nobody --yes" + login).CombinedOutput(); !bytes.Contains(out, []byte("NOPERM")) {
					t.Errorf("the application's password may remove members: %s", out)
				}
				c.probe(t, 0, probes)
			}
		})
	}
}

// container is the environment of one node, and a way to move its paths and ports to the test's.
type container struct {
	env   []string
	moved *strings.Replacer
}

func (c container) command(line string) *exec.Cmd {
	cmd := harness.Command(strings.Fields(c.moved.Replace(line))...)
	for _, variable := range c.env {
		cmd.Env = append(cmd.Env, c.moved.Replace(variable))
	}
	return cmd
}

// probe waits until each command, of which the first word is the image's binary, exits with a status.
func (c container) probe(t *testing.T, want int, commands [][]string) {
	t.Helper()
	for _, words := range commands {
		harness.Eventually(t, func() error {
			cmd := c.command(strings.TrimPrefix(strings.Join(words, " "), "/sluice "))
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != want {
				return fmt.Errorf("%q ended with %v, not with %d: %s", words, cmd.ProcessState, want, out)
			}
			return nil
		})
	}
}

func TestTheComposeFilesSettingsMakeACluster(t *testing.T) {
	t.Parallel()
	var file struct {
		Services map[string]struct {
			Environment map[string]string
			Healthcheck struct{ Test []string }
		}
	}
	if err := yaml.Unmarshal([]byte(harness.Source(t, "deploy/compose.yaml")), &file); err != nil {
		t.Fatal(err)
	}
	host := func(i int) string { return fmt.Sprint("node", i+1) }
	runContainers(t, host, func(i int) map[string]string { return file.Services[host(i)].Environment }, file.Services["node1"].Healthcheck.Test[1:])
}

func TestTheStatefulSetsSettingsMakeACluster(t *testing.T) {
	t.Parallel()
	type probe struct {
		Exec struct{ Command []string }
	}
	type containerSpec struct {
		Env   []struct{ Name, Value string }
		Live  probe `yaml:"livenessProbe"`
		Ready probe `yaml:"readinessProbe"`
	}
	var set struct {
		Spec struct {
			Service  string `yaml:"serviceName"`
			Template struct {
				Spec struct{ Containers []containerSpec }
			}
		}
	}
	documents := strings.Split(harness.Source(t, "deploy/kubernetes.yaml"), "\n---\n")
	if err := yaml.Unmarshal([]byte(documents[len(documents)-1]), &set); err != nil {
		t.Fatal(err)
	}
	sluice := set.Spec.Template.Spec.Containers[0]
	runContainers(t, func(i int) string { return fmt.Sprintf("sluice-%d.%s", i, set.Spec.Service) }, func(i int) map[string]string {
		settings := map[string]string{}
		for _, v := range sluice.Env {
			settings[v.Name] = strings.ReplaceAll(v.Value, "$(POD)", fmt.Sprint("sluice-", i))
		}
		return settings
	}, sluice.Live.Exec.Command, sluice.Ready.Exec.Command)
}

func TestAProbeSaysWhyANodeIsNotReady(t *testing.T) {
	t.Parallel()
	exits(t, harness.Run(t, "node", "probe"), 2, "SLUICE_HTTP_ADDR")
	first := harness.FreePorts(t, 4)
	port := fmt.Sprintf("--http-addr=127.0.0.1:%d", first)
	harness.Launch(t, harness.Command("node", "start", port, fmt.Sprint("--port=", first+1),
		fmt.Sprintf("--addr=127.0.0.1:%d", first+2), fmt.Sprintf("--seed-addrs=127.0.0.1:%d", first+3))) // the seed never comes
	container{moved: strings.NewReplacer()}.probe(t, 0, [][]string{{"node", "probe", "--live", port}})
	exits(t, harness.Run(t, "node", "probe", port), 1, "not ready")
}
