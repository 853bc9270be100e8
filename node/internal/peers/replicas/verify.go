package replicas

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	verifySyncTimeout = 10 * time.Second
	verifyTimeout     = 30 * time.Minute
	maxDifferences    = 100
)

// Verify compares all replicas at one vector, while they go on taking writes.
func (r *Replicas) Verify(ctx context.Context) (admin.Verification, error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	if err := unanswered("verify needs every member", r.Reports(ctx)); err != nil {
		return admin.Verification{}, err
	}
	digests, err := r.digestAll(ctx, nil)
	if err != nil {
		return admin.Verification{}, err
	}
	result := admin.Verification{Replicas: summarize(digests), Differing: []admin.Difference{}}
	differing := differingBuckets(digests)
	result.Identical = len(differing) == 0
	if result.Identical {
		return result, nil
	}
	// A second pass names the keys, of as many buckets as one reply can hold.
	perBucket := slices.MaxFunc(digests, func(a, b cluster.Answer[digestReply]) int { return cmp.Compare(a.Reply.Keys, b.Reply.Keys) }).Reply.Keys/buckets + 1
	list := differing[:min(len(differing), max(1, int(maxListed/2/perBucket)))]
	digests, err = r.digestAll(ctx, list)
	if err != nil {
		return admin.Verification{}, err
	}
	if !slices.ContainsFunc(digests, func(a cluster.Answer[digestReply]) bool { return len(a.Reply.Listed) == maxListed }) {
		result.Differing = differences(digests)
	}
	result.Truncated = len(list) < len(differing) || len(result.Differing) > maxDifferences || len(result.Differing) == 0
	result.Differing = result.Differing[:min(len(result.Differing), maxDifferences)]
	return result, nil
}

func (r *Replicas) digestAll(ctx context.Context, list []int) (cluster.Answers[digestReply], error) {
	syncCtx, cancel := context.WithTimeout(ctx, verifySyncTimeout)
	defer cancel()
	if err := r.Sync(syncCtx); err != nil { // so that each has little to roll forward
		return nil, err
	}
	to, id := members(r.cluster.View()), auditID{rand.Uint64()}
	slices.SortFunc(to, func(a, b raftfsm.Member) int { return cmp.Compare(a.Name, b.Name) })
	defer r.releaseAll(ctx, to, id)
	frozen := cluster.Poll[auditID, Report](ctx, r.cluster, to, verifyTimeout, methodFreeze, id)
	if err := unanswered("not every member could take a snapshot", frozen); err != nil {
		return nil, err
	}
	req := digestRequest{id, union(frozen), list}
	digests := cluster.Poll[digestRequest, digestReply](ctx, r.cluster, to, verifyTimeout, methodDigest, req)
	for i, a := range digests {
		if a.Err == nil && len(a.Reply.Buckets) != buckets {
			digests[i].Err = admin.Errorf(admin.Failed, "its digest has another shape; upgrade every member to one version")
		}
	}
	return digests, unanswered("not every member could digest its data", digests)
}

// releaseAll frees the snapshots of members that were never asked for a digest.
func (r *Replicas) releaseAll(ctx context.Context, to []raftfsm.Member, id auditID) {
	cluster.Poll[auditID, none](context.WithoutCancel(ctx), r.cluster, to, reportTimeout, methodRelease, id)
}

func summarize(digests cluster.Answers[digestReply]) (replicas []admin.Replica) {
	for _, a := range digests {
		var sum uint64
		for _, bucket := range a.Reply.Buckets {
			sum += bucket
		}
		replicas = append(replicas, admin.Replica{Name: a.Member.Name, Keys: a.Reply.Keys, Digest: fmt.Sprintf("%016x", sum)})
	}
	return replicas
}

func differingBuckets(digests cluster.Answers[digestReply]) (differing []int) {
	for i, first := range digests[0].Reply.Buckets {
		if slices.ContainsFunc(digests, func(a cluster.Answer[digestReply]) bool { return a.Reply.Buckets[i] != first }) {
			differing = append(differing, i)
		}
	}
	return differing
}

func differences(digests cluster.Answers[digestReply]) []admin.Difference {
	keys, held := map[uint64]keyDigest{}, make([]map[uint64]uint64, len(digests))
	for i, a := range digests {
		held[i] = map[uint64]uint64{}
		for _, key := range a.Reply.Listed {
			keys[key.ID], held[i][key.ID] = key, key.Digest
		}
	}
	out := []admin.Difference{}
	for id, key := range keys {
		groups := map[uint64][]string{} // a member that lacks the key has digest zero
		for i, a := range digests {
			groups[held[i][id]] = append(groups[held[i][id]], a.Member.Name)
		}
		if len(groups) > 1 {
			out = append(out, admin.Difference{
				DB: key.Space.DB(), Type: key.Space.Type().String(), Key: showName(key.Name),
				Groups: slices.SortedFunc(maps.Values(groups), slices.Compare),
			})
		}
	}
	slices.SortFunc(out, func(a, b admin.Difference) int {
		return cmp.Or(cmp.Compare(a.DB, b.DB), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Key, b.Key))
	})
	return out
}

// showName leaves printable text as it is, and quotes anything else.
func showName(name []byte) string {
	if len(name) > maxNameSent {
		return strconv.Quote(string(name[:maxNameSent])) + "..."
	}
	if quoted := strconv.Quote(string(name)); len(name) == 0 || len(quoted) != len(name)+2 {
		return quoted
	}
	return string(name)
}
