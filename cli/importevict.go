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

// watchEvictions is given the node's INFO from before the first write.
func watchEvictions(member *client, info map[string]map[string]string) evictionWatch {
	policy := info["Memory"]["maxmemory_policy"]
	if policy == "noeviction" {
		return evictionWatch{}
	}
	return evictionWatch{member: member, policy: policy, before: evictedKeys(info)}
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
