package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

func TestAFixtureComesBackAgainAndAgain(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"disk": {harness.Disk}, "memory": {keepAnHour}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t, 3, append(flags, "--allow-flush")...)
			setKeys(t, c[0], "k", 1000)
			c[1].Must("INCRBY", "hits", 7)
			c[2].Must("RPUSH", "jobs", "a", "b")
			var saved admin.Fixture
			c[1].CLIJSON(&saved, "node", "admin", "fixture", "save", "Seed")
			if saved.Keys != 1002 || len(saved.Members) != 3 {
				t.Fatalf("got %+v", saved)
			}
			for i := range harness.Rounds(15) {
				c[i%3].Expect("8", "INCR", "hits")
				c[(i+1)%3].Expect("a", "LPOP", "jobs")
				c[(i+2)%3].Must("DEL", "k1")
				c[i%3].Must("SET", "extra", i)
				c[i%3].Expect("OK", "SYSTEM", "FIXTURE", "LOAD", "Seed")
				c.Expect("[7 1 <nil>]", "MGET", "hits", "k1", "extra")
				c.Expect("1002", "DBSIZE")
			}
			wantIdentical(t, c[0])

			c[0].Must("SET", "extra", "last")
			wantRefusal(t, c[0].CLI("node", "admin", "flush", "--to", "seed", "--yes"), "no fixture")
			wantRefusal(t, c[0].CLI("node", "admin", "flush", "--to", "", "--yes"), "--to is empty")
			c[0].CLIJSON(new(admin.Flush), "node", "admin", "flush", "--to", "Seed", "--yes")
			unflush(c[1], "--drop-newer")
			c.Expect("last", "GET", "extra")

			if run := c[2].CLI("node", "admin", "fixture", "delete", "Seed"); run.Code == 0 || !strings.Contains(run.Stderr, "--yes") {
				t.Errorf("a delete that nobody has confirmed: %+v", run)
			}
			if run := c[2].CLI("node", "admin", "fixture", "delete", "Seed", "--yes"); run.Code != 0 {
				t.Fatalf("%+v", run)
			}
			c[0].Refuses(admin.Failed, "SYSTEM", "FIXTURE", "LOAD", "Seed")
			harness.Eventually(t, func() error {
				if left, _ := filepath.Glob(filepath.Join(c[0].Dir, "data", "image-fixture-*")); left != nil {
					return fmt.Errorf("%v is still there", left)
				}
				return nil
			})
		})
	}
}

func TestAFixtureOutlastsTheMembersThatSavedIt(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--allow-flush")
	c[1].Seeds, c[0].Seeds = []string{c[0].Addr(), c[2].Addr()}, []string{c[1].Addr(), c[2].Addr()}
	setKeys(t, c[0], "k", 1000)
	c[0].Must("SYSTEM", "FIXTURE", "SAVE", "seed")
	for _, n := range c {
		n.Restart()
		c.Settle()
		n.Must("DEL", "k1")
		n.Expect("OK", "SYSTEM", "FIXTURE", "LOAD", "seed")
		c.Expect("1000", "DBSIZE")
	}
	var list admin.Fixtures
	c[0].CLIJSON(&list, "node", "admin", "fixture", "list")
	if len(list.Fixtures) != 1 || len(list.Fixtures[0].Members) != 3 {
		t.Fatalf("got %+v", list)
	}

	for _, n := range c { // with no reset in between, the last copy goes
		n.Restart()
		c.Settle()
	}
	c[0].Must("SET", "live", 1)
	if refusal := c[0].Refuses(admin.Failed, "SYSTEM", "FIXTURE", "LOAD", "seed"); !strings.Contains(refusal, "no member that answers still holds") {
		t.Fatal(refusal)
	}
	c.Expect("1001", "DBSIZE")
}

func TestFixturesRefuseWhatTheyCannotDo(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk)
	c[0].Must("SET", "k", 1)
	c[0].Must("SYSTEM", "FIXTURE", "SAVE", "seed")
	c[0].Refuses(admin.NotAllowed, "SYSTEM", "FIXTURE", "LOAD", "seed")
	c[0].Refuses(admin.Failed, "SYSTEM", "FIXTURE", "SAVE", "../up")
	c[0].Refuses("BADCOMMAND", "SYSTEM", "FIXTURE", "SAVE")
	wantRefusal(t, c[0].CLI("node", "admin", "fixture", "save"), "needs a NAME")
	wantRefusal(t, c[0].CLI("node", "admin", "fixture", "delete", "other", "--yes"), "no fixture")
	for i := 1; i < 32; i++ {
		c[0].Must("SYSTEM", "FIXTURE", "SAVE", fmt.Sprint("f", i))
	}
	c[0].Refuses(admin.Failed, "SYSTEM", "FIXTURE", "SAVE", "one-too-many")
	c[0].Must("SYSTEM", "FIXTURE", "SAVE", "seed")
}
