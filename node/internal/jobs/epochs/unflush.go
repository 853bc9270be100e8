package epochs

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

// Unflush begins an epoch from one that the members have kept.
func (e *Epochs) Unflush(ctx context.Context, by admin.Caller, req admin.UnflushRequest) (admin.Unflush, error) {
	result := admin.Unflush{DropNewer: req.DropNewer, DryRun: req.DryRun}
	if err := e.Cluster.Require(raftfsm.Level2, "an unflush"); err != nil {
		return result, err
	}
	all := e.inventory(ctx, holdingsRequest{Vectors: true})
	var err error
	result.From, err = all.choose(req.Epoch)
	order := cluster.FlushOrder{
		Force:  req.Force,
		Source: raftfsm.Source{Kind: raftfsm.FromKept, ID: strconv.FormatUint(result.From.Epoch, 10), Merges: !req.DropNewer},
		About:  fmt.Sprintf("epoch %d (%s)", result.From.Epoch, words.Count(result.From.Keys, "key")),
	}

	if !e.retried(by) {
		// A member that is out of reach is the better explanation of an epoch that was not found.
		if _, refusal := e.Cluster.MayFlush(ctx, order); cmp.Or(refusal, err) != nil {
			return result, cmp.Or(refusal, err)
		}
		if order.Source.Merges && e.Store.DB().Vector().Covers(all.vectors[order.Source.Image()]) {
			return result, admin.Errorf(admin.Failed, "nothing was changed, because the data already includes all the writes of epoch %d; "+
				"to go back to just that epoch and drop the writes made since, pass --drop-newer; %s", result.From.Epoch, all.listKept())
		}
	}
	if req.DryRun {
		result.Confirmed, result.Unconfirmed = []string{}, []string{}
		return result, nil
	}
	result.Flush, err = e.Begin(ctx, by, order)
	return result, err
}

func (all Inventory) choose(epoch *uint64) (admin.KeptEpoch, error) {
	for _, kept := range all.Kept {
		if epoch == nil || *epoch == kept.Epoch {
			return kept, nil
		}
	}
	const backups = "a continuous backup can still bring the data back, with `sluice restore --merge --before-flush`"
	switch {
	case len(all.Kept) > 0:
		return admin.KeptEpoch{}, admin.Errorf(admin.Failed, "epoch %d is not kept; %s", *epoch, all.listKept())
	case all.Retention == 0:
		return admin.KeptEpoch{}, admin.Errorf(admin.Failed, "no flushed epoch is kept, because --flush-retention is off on every member; "+backups)
	}
	return admin.KeptEpoch{}, admin.Errorf(admin.Failed, "no flushed epoch is kept: no flush has deleted a key, or its epoch has expired, given way to new data or been purged; "+backups)
}

func (all Inventory) listKept() string {
	var names []string
	for _, kept := range all.Kept {
		names = append(names, fmt.Sprintf("%d (%s)", kept.Epoch, words.Count(kept.Keys, "key")))
	}
	return "the kept epochs, for --epoch, are " + strings.Join(names, ", ")
}
