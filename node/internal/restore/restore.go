// Package restore is this node's part in restore.
package restore

import "github.com/sluicedb/sluice/node/internal/streams"

// Register adds the operations and the job of restore to a node that has yet to start.
func Register(streams.Parts) {}
