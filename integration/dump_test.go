package integration

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc64"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func TestDumpsPassBothWays(t *testing.T) {
	forEachRedis(t, func(t *testing.T, kind redisKind) {
		source, c, back, ctx := kind.start(t), harness.StartCluster(t, 2), kind.start(t), t.Context()
		kind.fill(t, source)
		send(t, source, "SELECT 5", "FLUSHDB")
		pass := func(from, to *harness.Node, dump string) {
			a, b := clientOf(t, from, 0), clientOf(t, to, 0)
			for _, key := range a.Keys(ctx, "*").Val() {
				deadline, _ := a.Do(ctx, "PEXPIRETIME", key).Int64()
				if err := b.Do(ctx, "RESTORE", key, max(deadline, 0), a.Do(ctx, dump, key).Val(), "ABSTTL").Err(); err != nil {
					t.Fatalf("%s: %v", key, err)
				}
			}
		}
		pass(source, c[0], "DUMP")
		c[0].Sync()
		want := contents(t, source)
		wantSameKeys(t, contents(t, c[1]), want)
		if kind == valkey {
			pass(c[1], back, "DUMPVALKEY")
		} else {
			pass(c[1], back, "DUMP")
		}
		wantSameKeys(t, contents(t, back), want)
	})
}

// sealed gives a payload its version and its checksum.
func sealed(body string, version byte) string {
	b := append([]byte(body), version, 0)
	return string(binary.LittleEndian.AppendUint64(b, ^crc64.Update(^uint64(0), crc64.MakeTable(0x95ac9329ac4bc9b5), b)))
}

func TestRestoreAnswersAsRedisDoes(t *testing.T) {
	t.Parallel()
	theirs, ours := redis74.start(t).Dial(), harness.Start(t).Dial()
	payloads := map[string]string{
		"TEXT": sealed("\x00\x02hi", 9), "SET": sealed("\x02\x02\x01a\x01b", 9), "LATER": sealed("\x00\x02hi", 70), "CUT": sealed("\x02\x02\x01a\x3f", 9),
		"EMPTY": sealed("\x02\x00", 9), "ALIEN": sealed("\x63\x00", 9), "NAN": sealed("\x05\x01\x01a\x01\x00\x00\x00\x00\x00\xf8\x7f", 9),
	}
	for line := range strings.SplitSeq("DUMP;DUMP k;DUMP k k;RESTORE k 0;RESTORE k 0 junk;RESTORE k x TEXT;RESTORE k -1 TEXT;RESTORE k 0 TEXT x;"+
		"RESTORE k 0 TEXT IDLETIME;RESTORE k 0 TEXT IDLETIME x;RESTORE k 0 TEXT IDLETIME -1;RESTORE k 0 TEXT FREQ 256;RESTORE k 0 TEXT FREQ 1 IDLETIME 1;"+
		"RESTORE k 0 TEXT IDLETIME 1 FREQ 1;RESTORE k 0 LATER;RESTORE k 0 CUT;RESTORE k 0 EMPTY;RESTORE k 0 ALIEN;RESTORE k 0 NAN;EXISTS k;"+
		"RESTORE k 0 TEXT IDLETIME 5;GET k;TTL k;RESTORE k 0 TEXT;RESTORE k -1 junk;RESTORE k 0 CUT REPLACE;GET k;"+
		"MULTI;RESTORE k 0 CUT REPLACE;GET k;EXEC;RESTORE k 9000000000000 SET replace absttl FREQ 5;SCARD k;PEXPIRETIME k;"+
		"RESTORE k 0 TEXT REPLACE ABSTTL;TTL k;RESTORE k 90000000 SET REPLACE;PERSIST k;RESTORE k 1 TEXT REPLACE ABSTTL;EXISTS k", ";") {
		words := strings.Fields(line)
		for i, word := range words {
			words[i] = cmp.Or(payloads[word], word)
		}
		if got, want := ours.Do(words...), theirs.Do(words...); got != want {
			t.Errorf("%s:\n got %q\nwant %q", line, got, want)
		}
	}
}

func TestAPayloadThatLiesOrSwellsIsRefusedWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	n := harness.Start(t)
	n.Must("SET", "k", "kept")
	n.Refuses("ERR", "RESTORE", "k", 0, sealed("\x01\x81\x7f\xff\xff\xff\xff\xff\xff\xff\x01a", 9), "REPLACE")
	n.Refuses("ERR", "RESTORE", "k", 0, sealed("\x00\xc3\x02\x80\x03\xff\xff\xff\x00a", 9), "REPLACE")
	// Each element is 12 KB that unpack to a megabyte.
	const copies = 4000
	element := binary.BigEndian.AppendUint32([]byte("\xc3\x80"), 2+3*copies)
	element = binary.BigEndian.AppendUint32(append(element, 0x80), 1+264*copies)
	swelling := "\x01\x43\xe8" + strings.Repeat(string(element)+"\x00a"+strings.Repeat("\xe0\xff\x00", copies), 1000)
	wantText(t, "the refusal", n.Refuses("ERR", "RESTORE", "k", 0, sealed(swelling, 9), "REPLACE"), "unpacks to more than 256 MiB")
	n.Expect("kept", "GET", "k")
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID())); err == nil && !testing.Short() { // the race detector takes several times as much
		peak, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		if peak > 200<<10 {
			t.Errorf("the node has taken %d KiB", peak)
		}
	}
}
