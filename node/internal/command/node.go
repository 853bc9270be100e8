// Package command owns what each command means: one table of them, and the
// state of the client that runs them. It does no network I/O. It may import
// crdt, storage, node/admin, credentials, health, resp and the packages under internal.
package command

import (
	"context"
	"crypto/sha256"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/storage"
)

// Node is what commands need from the rest of the node. No method is called
// with the caller's Session locked. Each bounds its own waits and returns when
// ctx ends. An *admin.Error goes to the client as it is. The node logs the
// resets that it refuses.
type Node interface {
	NewSession() *storage.Session
	// Ready comes before each batch that has data commands, so it must be cheap when all is well.
	Ready(ctx context.Context) error
	// ReadyNow reports whether Ready would succeed at once.
	ReadyNow() bool
	Info() Info
	// TokenDigests returns the digests of the tokens with which a DR stream may be read.
	TokenDigests(stream string) [][sha256.Size]byte
	Status(ctx context.Context) admin.Status
	// SystemLog returns the newest lines first; a negative count means all.
	SystemLog(ctx context.Context, count int) []admin.LogLine

	// Sync waits for as long as ctx allows.
	Sync(ctx context.Context) error
	// Wait returns how many peers have mark, once that many do or ctx ends.
	Wait(ctx context.Context, mark crdt.Frontier, replicas int) int

	Flush(ctx context.Context, caller admin.Caller, force bool) (admin.Flush, error)
	FlushDB(ctx context.Context, caller admin.Caller, db int) error
	// Forget checks --allow-forget itself.
	Forget(ctx context.Context, caller admin.Caller) error
	Remove(ctx context.Context, caller admin.Caller, name string) error
	Recover(ctx context.Context, caller admin.Caller) (admin.Recovery, error)
	Verify(ctx context.Context) (admin.Verification, error)
	History(ctx context.Context) (admin.History, error)
	// Operate runs one operation on streams, backups, DR or a restore.
	Operate(ctx context.Context, caller admin.Caller, subject, operation string, body []byte) ([]byte, error)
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
	Health    health.Summary
	Stats     storage.Stats
	Traffic   Traffic

	Disk        bool
	FsyncAlways bool
	CacheSize   int64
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
