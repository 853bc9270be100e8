package client

import (
	"strings"
	"testing"
)

// lastReply runs commands one at a time, and returns the reply to the last.
func lastReply(t *testing.T, c *Client, commands string) (reply string) {
	t.Helper()
	for line := range strings.SplitSeq(commands, ";") {
		reply = do(t, c, line)
	}
	return reply
}

func TestATransactionThatMeetsALimitDoesNothing(t *testing.T) {
	const state = "MULTI;KEYS doc;EXISTS archive a b;STRLEN doc;GET n;SCARD s;CLIENT GETNAME;EXEC"
	for name, test := range map[string]struct{ commands, reply string }{
		"memory":                  {"MULTI;INCR n;COPY doc archive;DEL doc;EXEC", "-OOM "},
		"memory, in small pieces": {"MULTI;DEL n;COPY part a;COPY part b;COPY part c;COPY part d;COPY part e;DEL doc;EXEC", "-OOM "},
		"memory, in one command":  {"RENAME doc archive", "-OOM "},
		"memory, in a STORE":      {"MULTI;SETRANGE holes 180000 x;RENAME holes a;SADD s " + strings.Repeat("m", 10000) + ";SUNIONSTORE b s;DEL doc;EXEC", "-OOM "},
		"another database":        {"MULTI;CLIENT SETNAME x;DEL n;SELECT 1;SETRANGE a 900000 x;COPY a b;EXEC", "-OOM "},
		"the size of a value":     {"MULTI;INCR n;SETRANGE a 67108864 x;DEL doc;EXEC", "-EXECABORT Transaction discarded because of: string exceeds"},
		"the size of a pattern":   {"MULTI;INCR n;KEYS " + strings.Repeat("p", 5000) + ";DEL doc;EXEC", "-EXECABORT "},
		"the size of a reply":     {"MULTI;INCR n;SRANDMEMBER s -99999999;DEL s;EXEC", "-EXECABORT "},
	} {
		c, _ := connectWith(t, 1<<20)
		// The zeros before an offset take memory only once they are copied.
		lastReply(t, c, "SETRANGE holes 790000 x;RENAME holes doc;SETRANGE holes 60000 x;RENAME holes part;SET n 1;SADD s a b")
		before := lastReply(t, c, state)
		if reply := lastReply(t, c, test.commands); !strings.HasPrefix(reply, test.reply) {
			t.Errorf("%s: got %.200q, want %q", name, reply, test.reply)
		}
		if after := lastReply(t, c, state); after != before {
			t.Errorf("%s: %q became %q", name, before, after)
		}
	}
}

func TestOrdinaryErrorsInATransactionAreOnlyReplies(t *testing.T) {
	c, _ := connect(t)
	reply := lastReply(t, c, "MULTI;SET k text;INCR k;SADD k m;RENAME none other;SETRANGE k 536870912 x;APPEND k s;EXEC")
	if !strings.HasPrefix(reply, "*6\r\n+OK\r\n-ERR ") || strings.Count(reply, "\r\n-") != 4 || do(t, c, "GET k") != "$5\r\ntexts\r\n" {
		t.Errorf("got %q", reply)
	}
}
