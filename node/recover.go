package node

import (
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/storage"
)

// Recover makes a stopped node the only member of a new cluster, with its data.
// It is for a cluster whose quorum is gone for good.
func Recover(diskDir string) (_ admin.Recovery, err error) {
	if _, err := os.Stat(controlDir(diskDir)); err != nil {
		return admin.Recovery{}, fmt.Errorf("%s is not the data directory of a Sluice node: %w", diskDir, err)
	}
	lock, err := storage.Lock(diskDir)
	if err != nil {
		return admin.Recovery{}, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	epoch, err := storage.StoredEpoch(diskDir)
	if err != nil {
		return admin.Recovery{}, err
	}
	by := admin.Caller{Client: "offline"}
	if u, err := user.Current(); err == nil {
		by.User = u.Username
	}
	return cluster.RecoverOffline(controlDir(diskDir), epoch, by)
}
