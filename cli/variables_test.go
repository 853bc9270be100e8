package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMisspeltVariableIsRefused(t *testing.T) {
	for name, want := range map[string]string{
		"SLUICE_PASWORD_FILE":  "did you mean `SLUICE_PASSWORD_FILE`?",
		"SLUICE_PASSWORD":      "did you mean `SLUICE_PASSWORD_FILE`?",
		"sluice_password_file": "did you mean `SLUICE_PASSWORD_FILE`?",
		"SLUCIE_DISK_DIR":      "did you mean `SLUICE_DISK_DIR`?",
		"SLUICE_XYZZY":         "unset it",
	} {
		got := fmt.Sprint(Process{Environ: []string{name + "=hunter2"}}.checkNodeVariables())
		if !strings.Contains(got, name) || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if err := (Process{Environ: []string{"SLUICE_URI=redis://h"}}).checkURLVariable(); err == nil {
		t.Error("SLUICE_URI was passed over")
	}
}

func TestOtherProgramsVariablesAreLeftAlone(t *testing.T) {
	p := Process{Environ: []string{
		"HOME=/root", "SLICE_PORT=1", "SLUICE_URL=redis://h", "SLUICE_UNSET=", "SLUICE_PASSWORD_FILE=f",
		"SLUICE_SERVICE_HOST=10.0.0.1", "SLUICE_SERVICE_PORT_REDIS=6379", "SLUICE_PORT=tcp://10.0.0.1:6379",
		"SLUICE_PORT_6379_TCP_ADDR=10.0.0.1", "SLUICE_PEERS_PORT=tcp://10.0.0.2:9720", "SLUICE_PEERS_SERVICE_PORT=9720",
	}}
	if nodeErr, urlErr := p.checkNodeVariables(), p.checkURLVariable(); nodeErr != nil || urlErr != nil {
		t.Errorf("got %v and %v", nodeErr, urlErr)
	}
}

func TestATildeIsTheHomeFolder(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Chdir(t.TempDir())
	config, err := configFrom(t, `disk-dir = "~/data"`, map[string]string{"SLUICE_BACKUP_ROOT": "~"}, "--password-file=~/pw")
	if err != nil || config.DiskDir != filepath.Join(home, "data") || config.BackupRoot != home || config.PasswordFile != filepath.Join(home, "pw") {
		t.Errorf("got %+v, %v", config, err)
	}
	if got, _ := run(t, "node status -u redis://h --password-file=~/pw"); !strings.Contains(got, filepath.Join(home, "pw")) {
		t.Errorf("a command's flag: %q", got)
	}

	// An earlier release took the ~ as a name, and the data is there.
	if err := os.MkdirAll("~/data", 0o700); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"~/data": "write ./~/data", "$HOME/data": "not expanded", "~nobody-at-all/data": "not known"} {
		if _, err := configFrom(t, "disk-dir = '"+path+"'", nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
