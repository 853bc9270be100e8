// Package dr is this node's part in dr.
package dr

import "github.com/sluicedb/sluice/node/internal/streams"

// Register adds the operations and the job of dr to a node that has yet to start.
func Register(streams.Parts) {}
