// Package client is the state of a connection, and the commands that are about it: logging in, the
// MULTI queue, CLIENT, INFO, CONFIG and the operators' tools. It gives every other command to the engine, and does no
// network I/O. It may import engine, resp, credentials, health, storage, crdt, node/admin and the packages under internal.
package client

import (
	"crypto/sha256"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/storage"
)

// Node is what clients need from the rest of the node.
type Node interface {
	engine.Node
	Info() Info
	// TokenDigests returns the digests of the tokens with which a DR stream may be read.
	TokenDigests(stream string) [][sha256.Size]byte
	// Settings returns those of the node's own that CONFIG SET can change.
	Settings() []Setting
	// Save makes all that the node has applied survive power loss, and Rewrite begins a checkpoint. Both need a disk.
	Save() error
	Rewrite()
	// Shutdown begins to stop the node, or says why it cannot.
	Shutdown(by admin.Caller) error
}

// Info is what INFO and CONFIG GET report. Any client may read all of it.
type Info struct {
	Name      string
	ClusterID string
	Version   string
	Peers     int        // other members that are connected
	Loading   bool       // data commands would wait, then get LOADING
	Follows   *Following // nil unless the cluster is a DR destination
	Expired   int64      // keys that this node has swept
	Dropped   int64      // published messages that it could not pass on or deliver
	Scripts   int        // that it knows
	Health    health.Summary
	Stats     storage.Stats
	Traffic   Traffic
	LastSave  int64 // the Unix second up to which all writes are safe on disk; zero before the first
	Rewriting bool  // the checkpoint of BGREWRITEAOF has yet to finish

	Disk        bool
	FsyncAlways bool
	MaxMemory   int64 // the size of the data at which keys are evicted or writes get OOM; zero if there is none
	Policy      storage.Policy
	Evicted     int64 // keys that this node has evicted
	MaxClients  int
	Settings    map[string]string // further values for CONFIG GET, by flag name
}

// Following is the source of a DR destination.
type Following struct {
	Addr string // host:port of one member
	Up   bool   // its writes are arriving
}

// Traffic is the bytes that have crossed the cluster port, and the part of them that was state transfers.
type Traffic struct{ Sent, Received, TransferSent, TransferReceived int64 }
