package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/node/internal/control/transport"
	"github.com/sluicedb/sluice/node/internal/health"
)

const (
	methodDiscover = "cluster.discover"
	maxExplored    = 256 // addresses that seeds may lead to
)

// card is a node's answer to one that is looking for a cluster.
type card struct {
	Node  transport.Identity `json:"node"`
	Seeds []string           `json:"seeds,omitempty"`
	Set   []string           `json:"set,omitempty"` // every node its seeds lead to, once all have answered
}

func (j *joiner) introduce(context.Context, transport.Identity, struct{}) (card, error) {
	reply := card{Node: j.network.Identity(), Seeds: j.life.seeds.others()}
	if set := j.set.Load(); set != nil {
		reply.Set = *set
	}
	return reply, nil
}

// discover asks the node at addr for its card.
func (l *network) discover(ctx context.Context, addr string) (card, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return rpc.Call[struct{}, card](ctx, l.guestRoute(addr), methodDiscover, struct{}{})
}

// explore asks every node that addrs lead to. The cards are keyed by advertised
// address, and leave out this node; silent says why each of the rest failed.
func (j *joiner) explore(ctx context.Context, addrs []string) (cards map[string]card, silent map[string]error) {
	type answer struct {
		card card
		err  error
	}
	cards, silent = map[string]card{}, map[string]error{}
	asked := map[string]bool{j.life.now().Self.Addr: true}
	for len(addrs) > 0 {
		var wave []string
		for _, addr := range addrs {
			if _, known := cards[addr]; !known && !asked[addr] && len(asked) < maxExplored {
				asked[addr] = true
				wave = append(wave, addr)
			}
		}
		addrs = nil
		for i, got := range concurrent.Map(wave, func(addr string) answer {
			reply, err := j.network.discover(ctx, addr)
			return answer{reply, err}
		}) {
			if got.err != nil {
				silent[wave[i]] = got.err
				continue
			}
			node := got.card.Node
			if slices.Contains(j.life.seeds.addrs, wave[i]) {
				j.life.seeds.resolve(wave[i], node.Member)
			}
			if node.Instance != j.network.instance {
				cards[node.Member.Addr] = got.card
			}
			if node.Cluster == "" {
				addrs = append(addrs, got.card.Seeds...)
			}
		}
	}
	return cards, silent
}

// chooseSponsor picks a member of the largest cluster on offer. A node bound
// for a target takes only that cluster, or better one recovered from it.
func chooseSponsor(cards map[string]card, target string) (transport.Identity, bool) {
	var offers []transport.Identity
	for _, c := range cards {
		if c.Node.Size > 0 && (target == "" || c.Node.Cluster == target || slices.Contains(c.Node.Ancestors, target)) {
			offers = append(offers, c.Node)
		}
	}
	if len(offers) == 0 {
		return transport.Identity{}, false
	}
	superseded := func(node transport.Identity) bool {
		return slices.ContainsFunc(offers, func(other transport.Identity) bool { return slices.Contains(other.Ancestors, node.Cluster) })
	}
	// Map order spreads the attempts over equal offers, so one cut-off member cannot block a join.
	current := slices.DeleteFunc(slices.Clone(offers), superseded)
	if len(current) == 0 {
		return transport.Identity{}, false
	}
	return slices.MaxFunc(current, func(a, b transport.Identity) int { return cmp.Compare(a.Size, b.Size) }), true
}

// mayFound returns nil if this node is the one to found the cluster: all that
// its seeds lead to answer, agree on who they are, and it has the lowest address.
// Two nodes that pass this test cannot be in each other's sets.
func (j *joiner) mayFound(now *standing, cards map[string]card, silent map[string]error) *health.NotJoined {
	if now.Target != "" {
		return &health.NotJoined{Reason: health.ClusterSilent, Whom: now.Target}
	}
	if len(silent) > 0 {
		j.set.Store(nil)
		addrs := slices.Sorted(maps.Keys(silent))
		return &health.NotJoined{Reason: health.SeedsSilent, Whom: list(addrs), Cause: silent[addrs[0]].Error()}
	}
	set := append(slices.Collect(maps.Keys(cards)), now.Self.Addr)
	slices.Sort(set)
	j.set.Store(&set)
	for _, addr := range set {
		if c, other := cards[addr]; other && (c.Node.Cluster != "" || !slices.Equal(c.Set, set)) {
			return &health.NotJoined{Reason: health.FounderUnready, Whom: c.Node.Member.Name + " at " + addr}
		}
	}
	if set[0] != now.Self.Addr {
		return &health.NotJoined{Reason: health.AwaitsFounder, Whom: set[0]}
	}
	return nil
}
