package node

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/storage"
)

// repairCacheSize bounds the keys that Repair holds in memory, so that it fits where the node did.
const repairCacheSize = 64 * mib

// Repair saves all that can be saved of a stopped node's damaged data, and keeps the damaged
// files. A dry run only says what it finds. A node with sound peers needs none of this: it
// repairs itself when it starts.
func Repair(diskDir string, dryRun bool) (admin.Repair, error) {
	if _, err := os.Stat(filepath.Join(diskDir, "FORMAT")); err != nil {
		return admin.Repair{}, fmt.Errorf("%s is not the data directory of a Sluice node: %w", diskDir, err)
	}
	report, err := storage.Repair(storage.Options{Dir: diskDir, CacheSize: repairCacheSize, MinFreeDisk: 1}, dryRun)
	if err != nil {
		return admin.Repair{}, err
	}
	return admin.Repair{
		DryRun: dryRun, Repaired: report.Original != "", Epoch: report.Epoch, Keys: report.Keys, Original: report.Original,
		Damage: append([]string{}, report.Damage...), Gone: append([]string{}, report.Gone...),
	}, nil
}

// refuseUnrepairable stops the start of a node whose data is damaged, unless it has peers to repair that from.
func (n *Node) refuseUnrepairable() error {
	if view := n.cluster.View(); len(view.Peers) > 0 && !view.Removed {
		return nil
	}
	return n.store.NeedsRepair()
}
