package integration

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// runContainers starts three nodes with the settings that a deployment gives its containers, moved
// to loopback. Each must then pass check, which is given a way to move other text likewise.
func runContainers(t *testing.T, host func(int) string, settings func(int) map[string]string, check func(moved *strings.Replacer)) {
	t.Helper()
	secrets, first := t.TempDir(), harness.FreePorts(t, 9)
	harness.WriteFile(t, filepath.Join(secrets, "password"), userPassword)
	harness.WriteFile(t, filepath.Join(secrets, "admin-password"), adminPassword)
	harness.WriteFile(t, filepath.Join(secrets, "cluster-secret"), "the secret of this test's cluster")
	var moves []*strings.Replacer
	for i := range 3 {
		pairs := []string{"0.0.0.0", "127.0.0.1", "/run/secrets", secrets, "/data", t.TempDir(), "6379", strconv.Itoa(first + 3 + i), "9121", strconv.Itoa(first + 6 + i)}
		for j := range 3 {
			pairs = append(pairs, host(j)+":9720", fmt.Sprintf("127.0.0.1:%d", first+j))
		}
		moves = append(moves, strings.NewReplacer(pairs...))
		cmd := harness.Command("node", "start", "--port", moves[i].Replace("6379"))
		for name, value := range settings(i) {
			cmd.Env = append(cmd.Env, name+"="+moves[i].Replace(value))
		}
		harness.Launch(t, cmd)
	}
	for _, moved := range moves {
		wantExit(t, harness.Run(t, strings.Fields(moved.Replace("node wait --members 3 --timeout 1m --url redis://127.0.0.1:6379 --password-file /run/secrets/password"))...), 0)
		removal := "node admin remove --name nobody --yes --url redis://127.0.0.1:6379 --password-file /run/secrets/password"
		if got := harness.Run(t, strings.Fields(moved.Replace(removal))...); !strings.Contains(got.Stderr, "NOPERM") {
			t.Errorf("the application's password may remove members: %+v", got)
		}
		check(moved)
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
	runContainers(t, host, func(i int) map[string]string { return file.Services[host(i)].Environment }, func(moved *strings.Replacer) {
		probe := strings.Join(file.Services["node1"].Healthcheck.Test[2:], " ")
		wantExit(t, harness.Run(t, strings.Fields(moved.Replace(probe))...), 0)
		awaitHTTP(t, moved.Replace("http://127.0.0.1:9121/readyz"), "200 ready")
	})
}

func TestTheStatefulSetsSettingsMakeACluster(t *testing.T) {
	t.Parallel()
	type probe struct {
		Get struct{ Path string } `yaml:"httpGet"`
	}
	type container struct {
		Env   []struct{ Name, Value string }
		Live  probe `yaml:"livenessProbe"`
		Ready probe `yaml:"readinessProbe"`
	}
	var set struct {
		Spec struct {
			Service  string `yaml:"serviceName"`
			Template struct {
				Spec struct{ Containers []container }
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
	}, func(moved *strings.Replacer) {
		awaitHTTP(t, moved.Replace("http://127.0.0.1:9121")+sluice.Live.Get.Path, "200 ok")
		awaitHTTP(t, moved.Replace("http://127.0.0.1:9121")+sluice.Ready.Get.Path, "200 ready")
	})
}
