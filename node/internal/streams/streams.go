// Package streams is the source's side of backups and DR.
package streams

// Streams is one node's part in the cluster's streams.
type Streams struct{}
