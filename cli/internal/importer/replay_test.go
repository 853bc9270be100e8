package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"strings"
	"testing"
)

// replayed returns the commands that Sluice would get for a stream, each line of which is a command.
func replayed(t *testing.T, only int, stream string) (string, error) {
	r := newReplayer(only)
	var err error
	for line := range strings.SplitSeq(stream, "; ") {
		err = cmp.Or(err, r.apply(t.Context(), commandOf(strings.Fields(line)...), false))
	}
	var lines []string
	sent := respReader{Reader: bufio.NewReader(bytes.NewReader(r.to.bytes))}
	for c, end := sent.command(); end == nil; c, end = sent.command() {
		lines = append(lines, string(bytes.Join(c, []byte(" "))))
	}
	return strings.Join(lines, "; "), err
}

func newReplayer(only int) *replayer {
	r := &replayer{Import: &Import{Only: only}, to: new(destination), known: map[string]bool{}}
	r.loader = loader{to: r.to, holder: &r.holder}
	for name := range strings.FieldsSeq("SET PEXPIREAT HPEXPIREAT HSETEX XADD XTRIM MOVE COPY SWAPDB FUNCTION EVAL") {
		r.known[name] = true
	}
	return r
}

func TestWritesAreRewrittenForSluice(t *testing.T) {
	for stream, want := range map[string]string{
		"set k v nx get exat 5":                             "SET k v PXAT HELD",
		"set k ex ifeq px keepttl":                          "SET k ex keepttl",
		"pexpireat k 5000 gt":                               "PEXPIREAT k HELD",
		"pexpireat k 253402300800000":                       "PEXPIREAT k 253402300800000",
		"hexpireat k 5 nx fields 1 px":                      "HPEXPIREAT k HELD nx fields 1 px",
		"hsetex k fnx pxat 5000 fields 1 ex 1":              "HSETEX k PXAT HELD fields 1 ex 1",
		"msetex 2 a 1 b 2 nx pxat 5000":                     "SET a 1 PXAT HELD; SET b 2 PXAT HELD",
		"xadd k maxlen = 5 limit 9 1-1 limit 2":             "XADD k maxlen = 5 1-1 limit 2",
		"xadd k 1-1 limit 2":                                "XADD k 1-1 limit 2",
		"ping; select 2; multi; move k 3; swapdb 0 1; exec": "MULTI; SELECT 2; MOVE k 3; EXEC; SWAPDB 0 1; MULTI; EXEC",
	} {
		want = strings.ReplaceAll(want, "HELD", string(decimal(holdShift+5000)))
		if got, err := replayed(t, -1, stream); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", stream, got, err, want)
		}
	}
	if got, err := replayed(t, 1, "set a 1; function flush; select 1; move k 2; copy k l db 2"); err != nil || got != "SELECT 1; DEL k" {
		t.Errorf("of one database: got %q and %v", got, err)
	}
}

func TestAWriteThatCannotBeCopiedIsAnError(t *testing.T) {
	for stream, want := range map[string]string{
		"json.set k . 1": "lacks the command", "select 16; set k v": "0 to 15", "move k 16": "0 to 15",
		"swapdb 0 16": "not copied", "eval return 0": "lua-replicate-commands", "restore k 0 junk": "payload",
	} {
		if _, err := replayed(t, -1, stream); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stream, err, want)
		}
	}
}

func FuzzStreams(f *testing.F) {
	for _, line := range []string{"set k v px 5", "msetex 1 k v ex 1", "xadd k maxlen ~ 5 limit 1 * a b", "copy a b db 1", "hsetex k ex 1 fields 1 a b", "restore k 0 x absttl"} {
		f.Add(commandOf(strings.Fields(line)...).encode())
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		_ = (&respReader{Reader: bufio.NewReader(bytes.NewReader(stream))}).skipReply()
		r, from := newReplayer(-1), respReader{Reader: bufio.NewReader(bytes.NewReader(stream))}
		for c, err := from.command(); err == nil; c, err = from.command() {
			if !strings.HasPrefix(strings.ToUpper(string(c[0])), "FLUSH") { // which needs a node
				_ = r.apply(t.Context(), c, false)
			}
		}
		sent := respReader{Reader: bufio.NewReader(bytes.NewReader(r.to.bytes))}
		for range r.to.commands {
			if _, err := sent.command(); err != nil {
				t.Fatalf("it sent %q: %v", r.to.bytes, err)
			}
		}
		if from.count > int64(len(stream)) {
			t.Fatalf("it counted %d bytes of %d", from.count, len(stream))
		}
	})
}
