package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// A large hash keeps its deadlines in pages, and a small one in its row. Both must be swept after a restart, on every node.
func TestExpiredFieldsAreHiddenAndSwept(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, harness.Disk)
	a, b := c[0], c[1]
	const fields = 3000
	pipelined(t, a, fields, func(i int) string { return fmt.Sprintf("HSETEX large EX 9999 FIELDS 1 f%d v", i) })
	play(t, a, "HSET large lasting v;HSET small lasting v f v;HSET brief f v;HEXPIRE small 9999 FIELDS 1 f", "")
	c.Sync()
	b.Restart()
	b.Await(strconv.Itoa(fields+1), "HLEN", "large")
	c.Sync()

	a.Must("CONFIG", "SET", "notify-keyspace-events", "Egh")
	subscriber := subscribe(t, a, "PSUBSCRIBE", "__keyevent@0__:*")
	pipelined(t, a, fields, func(i int) string { return fmt.Sprintf("HPEXPIRE large 50 FIELDS 1 f%d", i) })
	play(t, a, "HPEXPIRE small 50 FIELDS 1 f;HPEXPIRE brief 50 FIELDS 1 f", "")

	wanted := map[string]bool{"hexpired large": true, "hexpired small": true, "hexpired brief": true, "del brief": true}
	for len(wanted) > 0 {
		delete(wanted, strings.TrimPrefix(heard(subscriber), "__keyevent@0__:"))
	}
	for _, n := range c {
		n.Await("1", "HLEN", "large")
		n.Await("2", "DBSIZE")
		expectPlay(t, "[lasting] [lasting] lasting -1", "HKEYS large;HKEYS small;HRANDFIELD large;TTL large", n)
	}
	expectIdentical(t, a)
}
