// Package backup is this node's part in backup.
package backup

import "github.com/sluicedb/sluice/node/internal/streams"

// Register adds the operations and the job of backup to a node that has yet to start.
func Register(streams.Parts, string) {}
