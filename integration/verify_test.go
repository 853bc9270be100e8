package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/storage"
)

func TestVerifyWorksUnderWriteLoad(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk, "--cache-size=64KiB")
	c = append(c, c.NewNode())
	c.Start()
	fillKeys(t, c[0], 3000)
	var in increments
	for _, n := range c {
		in.run(t, n)
	}
	for _, n := range c {
		in.await(t, 20)
		var result admin.Verification
		n.CLIJSON(&result, "node", "admin", "verify")
		if !result.Identical || len(result.Replicas) != 3 || result.Replicas[0].Keys < 3000 {
			t.Errorf("got %+v", result)
		}
	}
}

// forge gives a stopped node a frame under a dot that other nodes have with another value.
func forge(t *testing.T, n *harness.Node, name, value string) {
	t.Helper()
	store, err := storage.Open(storage.Options{Dir: n.Dir, CacheSize: 1 << 20, LogRetention: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	var change crdt.Change
	change.Reset(crdt.Dot{Origin: 7, Seq: 1})
	crdt.MVRegSet(new(crdt.Key), &change, []byte(value))
	edit := change.Edit(crdt.KeyID{Space: crdt.NewSpace(3, crdt.MVReg), Name: []byte(name)})
	frame := crdt.Frame{First: edit.First, Count: edit.Count, Body: edit.Append(nil)}
	_, err = store.DB().Apply(&frame, frame.Append(nil))
	err = errors.Join(err, store.Close())
	if err != nil {
		t.Fatal(err)
	}
}

func TestVerifyNamesTheKeysThatDiffer(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	fillKeys(t, c[0], 3000)
	c.Stop()
	for i, value := range []string{"right", "wrong", "right"} {
		forge(t, c[i], "odd\nkey", value)
	}
	c.Start()
	outcome := c[0].CLI("node", "admin", "verify", "--json")
	wantExit(t, outcome, 1)
	var result admin.Verification
	if err := json.Unmarshal([]byte(outcome.Stdout), &result); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(result.Identical, result.Truncated, result.Differing); got != `false false [{3 MVREG "odd\nkey" [[a c] [b]]}]` {
		t.Errorf("got %s", got)
	}
	c[2].Stop()
	wantText(t, "the refusal", c[0].Refuses(admin.Unavailable, "SYSTEM", "VERIFY"), "c (")
}
