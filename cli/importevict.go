package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/sluicedb/sluice/node/admin/words"
)

// evictionWatch notices a node that makes room for an import by evicting keys, which its replies do not show.
type evictionWatch struct {
	member *client
	policy string // empty if the node evicts nothing
	before int64  // its count of evicted keys when the import began
}

// watchEvictions comes before the first write, and is given the node's INFO.
func watchEvictions(ctx context.Context, member *client, info map[string]map[string]string) (w evictionWatch, err error) {
	if policy := info["Memory"]["maxmemory_policy"]; policy != "noeviction" {
		w = evictionWatch{member: member, policy: policy}
	}
	w.before, err = w.count(ctx)
	return w, err
}

func evictedKeys(info map[string]map[string]string) int64 {
	n, _ := strconv.ParseInt(info["Stats"]["evicted_keys"], 10, 64) // a node that does not count them evicts none
	return n
}

// count returns how many keys the node has evicted since the import began.
func (w evictionWatch) count(ctx context.Context) (int64, error) {
	if w.policy == "" {
		return 0, nil
	}
	// A write may pass the node's bound, and is then paid for by the next. This one changes nothing, and makes the
	// node evict now what it would else evict just after the import. If it is refused, there was nothing to evict.
	_ = w.member.redis.SetRange(ctx, "sluice import", 0, "").Err()
	info, err := w.member.info(ctx)
	if err != nil {
		return 0, fmt.Errorf("cannot tell whether keys were evicted: %w", w.member.explain(err))
	}
	return max(evictedKeys(info)-w.before, 0), nil
}

// failure is the error of an import during which so many keys were evicted.
func (w evictionWatch) failure(evicted int64) error {
	return fmt.Errorf("the data does not fit, so the cluster has evicted %s under its policy %s; "+
		"raise its --maxmemory or --cache-size, or pass --partial to accept that", words.Count(evicted, "key"), w.policy)
}
