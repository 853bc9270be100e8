package integration

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestTheREADMESession(t *testing.T) {
	t.Parallel()
	harness.Tool(t, "redis-cli")
	port := harness.FreePorts(t, 3)
	_, urls := startLab(t, "--port", strconv.Itoa(port), "--flush-retention", "1h")
	harness.Transcript(t, "README.md", "Sluice", "redis-cli", "redis-cli --no-raw", "go run . node admin unflush", "sluice node admin unflush --url "+urls[0],
		"go run . node admin flush", "sluice node admin flush --url "+urls[0],
		"6379", strconv.Itoa(port), "6380", strconv.Itoa(port+1), "6381", strconv.Itoa(port+2))
}

func TestTheRecipeForOtherLanguages(t *testing.T) {
	t.Parallel()
	script := harness.Blocks(t, "docs/testing.md", "In any other language", "python")
	wantExit(t, harness.Shell(t, redisPython(t)+" "+harness.File(t, script), nil), 0, "OK")
}

func TestTheBackupAndDRExamples(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	main, spare, standby := harness.Start(t, "--backup-root", root), harness.Start(t), harness.Start(t)
	main.Must("SET", "k", "v")
	stallStream(t, main, root, "sluice")
	wantExit(t, harness.Runbook(t, "docs/backup.md", "What a backup can restore", nil, "/var/backups", root), 0)
	wantExit(t, harness.Runbook(t, "docs/backup.md", "Restore", nil, "/var/backups", root, "redis://127.0.0.1:6379", spare.URL()), 0)
	wantExit(t, harness.Runbook(t, "docs/dr.md", "Disaster recovery", nil, "redis://dr.example:6379", standby.URL(), "redis://main.example:6379", main.URL()), 0, "running")
	harness.Cluster{spare, standby}.Expect("v", "GET", "k")

	id := listStreams(main)[0].ID
	wantExit(t, harness.Runbook(t, "docs/reference/streams.md", "Ending every stream", map[string]string{"SLUICE_URL": main.URL()},
		"reset-streams --id 98f49aede462ce4f", "reset-streams --yes --id "+id, "reset-streams  ", "streams "), 0, id)
	if left := listStreams(main); len(left) != 1 {
		t.Errorf("streams left: %+v", left)
	}
}

func TestTheRollingUpgradeLosesNoWrite(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	for i, n := range c {
		env := map[string]string{"SLUICE_URL": n.URL()}
		n.Must("INCR", "k")
		wantExit(t, harness.Runbook(t, "docs/upgrade.md", "Rolling upgrade", env), 0)
		n.Stop()
		c[(i+1)%3].Must("INCR", "k")
		n.Start()
	}
	c.Await("6", "GET", "k")
	wantExit(t, c[0].CLI("node", "admin", "verify"), 0, "identical")
}

func TestReplacingANode(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	c[2].Must("SET", "k", "v")
	c.Sync()
	c[2].Kill()
	d := c.NewNode(harness.Disk)
	d.Start()
	result := harness.Runbook(t, "docs/cluster.md", "Replacing a node", map[string]string{"SLUICE_URL": d.URL()}, "db3", "c")
	wantExit(t, result, 0, "identical")
	if strings.Contains(result.Stdout, c[2].Addr()) {
		t.Errorf("the old member is still there: %+v", result)
	}
	d.Expect("v", "GET", "k")
}

func TestTheConfigOfThreeSecuredNodes(t *testing.T) {
	t.Parallel()
	const page = "docs/cluster.md"
	harness.Tool(t, "openssl")
	etc := t.TempDir()
	wantExit(t, harness.Shell(t, "cd "+etc+"\n"+harness.Blocks(t, page, "Make the secrets", "sh"), nil), 0)
	issueCertificate(t, etc+"/cert.pem", etc+"/key.pem")
	port := harness.FreePorts(t, 9)
	loopback := func(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
	for i := range 3 {
		config := harness.Blocks(t, page, "Write the config", "toml",
			"db1.example.com:9720:db1", loopback(port+3+i)+":db"+strconv.Itoa(1+i),
			"db1.example.com:9720", loopback(port+3), "db2.example.com:9720", loopback(port+4), "db3.example.com:9720", loopback(port+5),
			"0.0.0.0:9121", loopback(port+6+i), "0.0.0.0", "127.0.0.1", "6379", strconv.Itoa(port+i),
			"/etc/sluice", etc, "/var/lib/sluice", t.TempDir())
		harness.Launch(t, harness.Command("node", "start", "--config", harness.File(t, config)))
	}
	wantExit(t, harness.Runbook(t, page, "Check the cluster", nil,
		"db1.example.com:6379", loopback(port), "/etc/sluice", etc, "ca.pem", etc+"/cert.pem"), 0, "db1", "db2", "db3")
}

func TestFailingOverAndBack(t *testing.T) {
	t.Parallel()
	t.Run("merge", func(t *testing.T) { failOverAndBack(t, "Fail back", "1") })
	t.Run("flush", func(t *testing.T) { failOverAndBack(t, "Fail back without the first site's writes", "0") })
}

// failOverAndBack fails back by the steps under one heading. stranded is what EXISTS then says of a key that only the first site had.
func failOverAndBack(t *testing.T, failBack, stranded string) {
	t.Helper()
	t.Parallel()
	main, standby := harness.Start(t, harness.Disk, "--allow-flush"), harness.Start(t)
	run := func(heading string, replace ...string) {
		t.Helper()
		wantExit(t, harness.Runbook(t, "docs/dr.md", heading, nil, append(replace, "redis://dr.example:6379", standby.URL())...), 0)
	}
	main.Must("SET", "before", "v")
	run("Disaster recovery", "redis://main.example:6379", main.URL())
	main.Kill()
	run("Fail over when the source is lost")
	standby.Must("SET", "during", "v")
	main.Start()
	main.Must("SET", "stranded", "v")
	run(failBack, "redis://main.example:6379", main.URL())
	main.Must("SET", "after", "v")
	harness.Cluster{main, standby}.Await("3", "EXISTS", "before", "during", "after")
	harness.Cluster{main, standby}.Expect(stranded, "EXISTS", "stranded")
	if left := listStreams(main); len(left) != 1 {
		t.Errorf("the stream from before the failover should be gone, but the first site has %+v", left)
	}
}
