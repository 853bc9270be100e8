package node

import (
	"bytes"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/node/internal/credentials"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/server/client"
	"github.com/sluicedb/sluice/node/internal/server/resp"
	"github.com/sluicedb/sluice/raftfsm"
)

// from is a connection of which only the address is used.
type from struct {
	client.Conn
	addr string
}

func (f from) Addr() netip.AddrPort { return netip.MustParseAddrPort(f.addr) }

var near, far = from{addr: "127.0.0.1:1"}, from{addr: "192.0.2.1:1"}

// serve returns a node's commands, with no node behind them.
func serve(t *testing.T, files credentials.Files) (*engine.Table, *client.Service) {
	t.Helper()
	users, err := credentials.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	table := newTable(new(Node))
	return table, client.NewService(table, client.Info{}, users, slog.New(slog.DiscardHandler), 0)
}

func do(t *testing.T, c *client.Client, line string) string {
	t.Helper()
	parser, batch := resp.NewParser(resp.DefaultLimits()), new(resp.Batch)
	parser.Received(copy(parser.Space(), line+"\n"))
	if err := parser.Parse(batch, 1); err != nil {
		t.Fatal(err)
	}
	defer c.Replies().Reset()
	c.Run(batch, 0, false)
	return string(c.Replies().Bytes())
}

func permits(c *client.Client, cmd *engine.Command, args [][]byte) bool {
	return c.Permit(cmd, args) == nil
}

func passwordFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(path, []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The list is of what is open, so that a new command fails here until someone decides.
func TestOnlyListedCommandsAreOpenToDefault(t *testing.T) {
	open := []string{
		"HELLO", "AUTH", "PING", "ECHO", "SELECT", "QUIT", "WAIT", "WAITAOF", "CLIENT NO-TOUCH", "INFO", "CONFIG GET", "MULTI", "DISCARD", "UNWATCH",
		"CLIENT ID", "CLIENT SETNAME", "CLIENT GETNAME", "CLIENT SETINFO", "CLIENT INFO", "RESET", "TIME",
		"COMMAND", "COMMAND COUNT", "COMMAND INFO", "COMMAND DOCS", "COMMAND LIST", "COMMAND GETKEYS",
		"SYSTEM SYNC", "SYSTEM GETLOG", "SYSTEM STATUS",
		"PUBLISH", "SUBSCRIBE", "PSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SPUBLISH", "SSUBSCRIBE", "SUNSUBSCRIBE",
		"PUBSUB CHANNELS", "PUBSUB NUMSUB", "PUBSUB NUMPAT", "PUBSUB SHARDCHANNELS", "PUBSUB SHARDNUMSUB",
		"SCRIPT LOAD", "SCRIPT EXISTS", "SCRIPT FLUSH", "SCRIPT KILL", "FUNCTION KILL",
		"CLIENT LIST", // it shows that user's connections alone
		"CONFIG SET",  // it sets only the notifications, which applications do as they start
	}
	table, service := serve(t, credentials.Files{AdminPassword: passwordFile(t)})
	c := service.Connect(t.Context(), near)
	for _, cmd := range table.Commands() {
		harmless := cmd.Run == nil || cmd.Has(engine.Reads|engine.Writes) || strings.HasSuffix(cmd.Name, " HELP") || slices.Contains(open, cmd.Name)
		if harmless == cmd.Has(engine.AdminOnly) {
			t.Errorf("%s: open is %v, but so is adminOnly", cmd.Name, harmless)
		} else if !harmless {
			if reply := do(t, c, cmd.Name+strings.Repeat(" x", cmd.MinArgs())); !strings.HasPrefix(reply, "-NOPERM ") {
				t.Errorf("%s: %q", cmd.Name, reply)
			}
		}
	}
}

func TestOnlyLoginIsOpenToStrangers(t *testing.T) {
	table, service := serve(t, credentials.Files{Password: passwordFile(t)})
	c := service.Connect(t.Context(), near)
	for _, cmd := range table.Commands() {
		if cmd.Name == "AUTH" || cmd.Name == "QUIT" || cmd.Name == "RESET" {
			continue
		}
		if reply := do(t, c, cmd.Name+strings.Repeat(" 1", cmd.MinArgs())); !strings.HasPrefix(reply, "-NOAUTH ") {
			t.Errorf("%s: %q", cmd.Name, reply)
		}
	}
}

// The list is of what is allowed, so that a new command fails here until someone decides.
func TestTheApplicationsPasswordCannotGovernFromAfar(t *testing.T) {
	allowed := []string{"FLUSHALL", "FLUSHDB", "CLIENT KILL", "CLIENT UNBLOCK", "SYSTEM FLUSH", "SYSTEM UNFLUSH", "SYSTEM FIXTURE", "SYSTEM FORGETALL", "SYSTEM VERIFY", "SYSTEM HISTORY"}
	table, service := serve(t, credentials.Files{Password: passwordFile(t)})
	near, far := service.Connect(t.Context(), near), service.Connect(t.Context(), far)
	for _, c := range []*client.Client{near, far} {
		if reply := do(t, c, "AUTH admin secret"); reply != "+OK\r\n" {
			t.Fatal(reply)
		}
	}
	for _, cmd := range table.Commands() {
		if !cmd.Has(engine.AdminOnly) {
			continue
		}
		if !permits(near, cmd, nil) || permits(far, cmd, nil) != slices.Contains(allowed, cmd.Name) {
			t.Errorf("%s: allowed from near is %v, and from afar %v", cmd.Name, permits(near, cmd, nil), permits(far, cmd, nil))
		}
	}
	for _, line := range []string{"SYSTEM REMOVE status", "SYSTEM DR START {}", "SYSTEM BACKUP START {}", "SYSTEM STREAMS RESET"} {
		if reply := do(t, far, line); !strings.HasPrefix(reply, "-NOPERM ") || !strings.Contains(reply, "--admin-password-file") {
			t.Errorf("%s: %q", line, reply)
		}
	}
	if cmd, args := table.Find([][]byte{[]byte("SYSTEM"), []byte("BACKUP"), []byte("status")}); !permits(far, cmd, args) {
		t.Error("a monitor cannot see how a backup stands")
	}
}

// keysShownBy reads a form as a person would.
func keysShownBy(form string) engine.Keys {
	words := append(strings.Fields(form), "", "")
	isKey := func(word string) bool {
		return slices.Contains([]string{"key", "newkey", "source", "destination"}, word)
	}
	switch {
	case words[0] == "destination" && words[1] == "numkeys":
		return engine.StoredCountedKeys
	case strings.HasSuffix(form, "[STORE destination]"):
		return engine.SortKeys
	case strings.Contains(form, "[STORE key]"):
		return engine.RadiusKeys
	case words[1] == "destination" && !isKey(words[0]):
		return engine.AllButFirst
	case words[0] == "numkeys":
		return engine.CountedKeys
	case words[1] == "numkeys" && !isKey(words[0]):
		return engine.LaterCountedKeys
	case strings.Contains(form, "STREAMS key"):
		return engine.StreamKeys
	case strings.HasSuffix(form, "[key ...] timeout"):
		return engine.AllButLast
	case !isKey(words[0]):
		return engine.Keys{}
	case strings.Contains(form, "[key value ...]"):
		return engine.PairedKeys
	case strings.Contains(form, "[key ...]") || strings.Contains(form, "[source ...]"):
		return engine.AllKeys
	case isKey(words[1]):
		return engine.TwoKeys
	}
	return engine.OneKey
}

func TestEveryRowAgreesWithItself(t *testing.T) {
	for _, cmd := range newTable(new(Node)).Commands() {
		namesKeys := cmd.Keys != engine.Keys{}
		// The libraries are one key, a message follows the writes before it, and a swap takes all keys of its databases.
		impliesKeys := strings.HasPrefix(cmd.Name, "FUNCTION ") && cmd.Has(engine.Reads|engine.Writes) || cmd.Has(engine.Publishes) || cmd.Name == "SWAPDB"
		switch {
		case cmd.Keys != keysShownBy(cmd.Form):
			t.Errorf("%s declares other keys than its form shows", cmd.Name)
		case cmd.Route == 0:
			t.Errorf("%s has no route", cmd.Name)
		case (cmd.Route == engine.ToKeys) != (namesKeys && !cmd.Has(engine.Immediate) || impliesKeys):
			t.Errorf("%s must be routed to its keys if, and only if, it works on keys that it names", cmd.Name)
		case cmd.Has(engine.WhileLoading) && (cmd.Has(engine.Reads|engine.Writes) || cmd.Level > raftfsm.Level1):
			t.Errorf("%s needs the node, and so cannot run while that is loading", cmd.Name)
		}
	}
}

func TestNoCommandReachesANodeThatIsStillLoading(t *testing.T) {
	table, service := serve(t, credentials.Files{})
	c := service.Connect(t.Context(), near)
	for _, group := range []engine.Group{system{}.serverGroup(), system{new(Node)}.systemGroup()} {
		for _, row := range group.Rows {
			cmd, _ := table.Find(bytes.Fields([]byte(row.Name)))
			if reply := do(t, c, cmd.Name+strings.Repeat(" 1", cmd.MinArgs())); !strings.HasPrefix(reply, "-LOADING this node is reading its data") {
				t.Errorf("%s: %q", cmd.Name, reply)
			}
		}
	}
}
