package command

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/node/internal/credentials"
)

// farConn is a connection from another machine.
type farConn struct{ stillConn }

func (farConn) Addr() netip.AddrPort { return netip.MustParseAddrPort("192.0.2.1:1") }

// The list is of what is allowed, so that a new command fails here until someone decides.
func TestTheApplicationsPasswordCannotGovernFromAfar(t *testing.T) {
	allowed := []string{"FLUSHALL", "FLUSHDB", "CLIENT LIST", "CLIENT KILL", "SYSTEM FLUSH", "SYSTEM FORGETALL", "SYSTEM VERIFY", "SYSTEM HISTORY"}
	near, _ := connect(t, credentials.Files{Password: passwordFile(t)})
	far := near.service.Connect(context.Background(), farConn{})
	for _, c := range []*Client{near, far} {
		if reply := do(t, c, "AUTH admin secret"); reply != "+OK\r\n" {
			t.Fatal(reply)
		}
	}
	for _, cmd := range far.service.table.flat() {
		if !cmd.has(adminOnly) {
			continue
		}
		if !permits(near.user, cmd, nil) || permits(far.user, cmd, nil) != slices.Contains(allowed, cmd.name) {
			t.Errorf("%s: allowed from near is %v, and from afar %v", cmd.name, permits(near.user, cmd, nil), permits(far.user, cmd, nil))
		}
	}
	for _, line := range []string{"SYSTEM REMOVE status", "SYSTEM DR START {}", "SYSTEM BACKUP START {}", "SYSTEM STREAMS RESET"} {
		if reply := do(t, far, line); !strings.HasPrefix(reply, "-NOPERM ") || !strings.Contains(reply, "--admin-password-file") {
			t.Errorf("%s: %q", line, reply)
		}
	}
	if cmd, args := far.service.table.find([][]byte{[]byte("SYSTEM"), []byte("BACKUP"), []byte("status")}); !permits(far.user, cmd, args) {
		t.Error("a monitor cannot see how a backup stands")
	}
}
