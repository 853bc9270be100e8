package epochs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

const (
	methodHoldings = "epochs.holdings"
	askTimeout     = 1500 * time.Millisecond
)

// holdings is one member's images.
type holdings struct {
	Images    []storage.Image `json:"images"`
	Retention time.Duration   `json:"retention"`
}

type holdingsRequest struct {
	Vectors bool `json:"vectors,omitempty"` // they can be long, and status has no use for them
}

func (e *Epochs) holdings(_ context.Context, _ raftfsm.Member, req holdingsRequest) (holdings, error) {
	reply := holdings{e.Store.Images(), e.Retention}
	for i := range reply.Images {
		if !req.Vectors {
			reply.Images[i].Vector = nil
		}
	}
	return reply, nil
}

// Inventory is what the members that answer hold beside their live data.
type Inventory struct {
	Kept      []admin.KeptEpoch // newest first
	Fixtures  []admin.Fixture   // by name
	Retention time.Duration     // the longest

	vectors map[string]crdt.Vector // all that the members have of each image
}

// Inventory asks the members. It needs no quorum.
func (e *Epochs) Inventory(ctx context.Context) Inventory { return e.inventory(ctx, holdingsRequest{}) }

func (e *Epochs) inventory(ctx context.Context, req holdingsRequest) Inventory {
	all := Inventory{Kept: []admin.KeptEpoch{}, Fixtures: []admin.Fixture{}, vectors: map[string]crdt.Vector{}}
	state, _ := e.Cluster.Control()
	if state.Level() < raftfsm.Level2 {
		return all
	}
	found := map[string]admin.KeptEpoch{} // by the name of the image; a fixture uses only Held
	for _, a := range cluster.Poll[holdingsRequest, holdings](ctx, e.Cluster, state.Members, askTimeout, methodHoldings, req).Answered() {
		all.Retention = max(all.Retention, a.Reply.Retention)
		for _, image := range a.Reply.Images {
			vector := all.vectors[image.Name]
			vector.Join(image.Vector)
			all.vectors[image.Name], found[image.Name] = vector, include(found[image.Name], image, a.Member.Name)
		}
	}

	for name, kept := range found {
		if name == storage.KeptName(kept.Epoch) && kept.Epoch >= state.Purged {
			all.Kept = append(all.Kept, kept)
		}
	}
	for _, f := range state.Fixtures {
		held := found[f.Source().Image()].Held
		held.Members = append([]string{}, held.Members...)
		all.Fixtures = append(all.Fixtures, admin.Fixture{Name: f.Name, Held: held, Saved: time.UnixMilli(f.SavedMs).UTC()})
	}
	slices.SortFunc(all.Kept, func(a, b admin.KeptEpoch) int { return cmp.Compare(b.Epoch, a.Epoch) })
	slices.SortFunc(all.Fixtures, func(a, b admin.Fixture) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// include adds one member's image to what is known of the others'.
func include(kept admin.KeptEpoch, image storage.Image, member string) admin.KeptEpoch {
	kept.Keys, kept.Bytes, kept.Members = max(kept.Keys, image.Keys), max(kept.Bytes, image.Bytes), append(kept.Members, member)
	if image.Epoch != nil {
		kept.Epoch = *image.Epoch
	}
	if kept.Flushed.IsZero() || image.Made.Before(kept.Flushed) {
		kept.Flushed = image.Made
	}
	if image.Expires.After(kept.Expires) {
		kept.Expires = image.Expires
	}
	return kept
}
