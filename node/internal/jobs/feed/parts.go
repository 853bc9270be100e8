package feed

import (
	"log/slog"

	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/node/internal/jobs/tags"
	"github.com/sluicedb/sluice/node/internal/peers/replicas"
	"github.com/sluicedb/sluice/storage"
)

// Parts is the node as the readers of streams see it.
type Parts struct {
	Cluster  *cluster.Cluster
	Store    *storage.Store
	Replicas *replicas.Replicas
	Tags     *tags.Tags
	Streams  *Streams
	Log      *slog.Logger
}
