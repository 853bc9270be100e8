package node

import (
	"io"
	"time"

	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/storage"
)

// Config is everything a node is started with. Begin with DefaultConfig.
type Config struct {
	Bind        string   // host of the client port
	Port        int      // client port; 0 picks a free one
	Addr        string   // advertised cluster address, host:port[:name]; port 0 picks a free one
	ClusterBind string   // host of the cluster port; empty means the host of Addr
	Seeds       []string // other nodes, in the form of Addr
	Heartbeat   time.Duration
	Rejoin      bool // join anew, keeping the data, after a removal or another node's recovery
	HoldLevel   int  // keeps the cluster's level from rising above it, so that a rollback stays possible; 0 holds nothing

	Site         string        // nodes with the same one wait for each other's writes; empty is a site like any other
	SiteWait     time.Duration // the longest that a write waits for a peer of its site
	ElectionTime time.Duration // how long a leader may be silent

	DiskDir         string // empty means memory-only
	FsyncAlways     bool
	CacheSize       int64  // 0 means 1 GiB, or less to fit MemoryLimit
	MaxMemory       int64  // bounds the data, in memory or on disk; 0 sets no bound
	MaxMemoryPolicy string // which keys go when the data has reached its bound, by one of Redis's names
	MemoryLimit     int64  // what the node may use in all; 0 means the limit of its container, if it has one
	LogRetention    int64
	MinFreeDisk     int64  // 0 means a tenth of the disk, at most 512 MiB
	BackupRoot      string // the only folder under which file backups are written; empty means none

	AllowFlush     bool
	AllowFlushDB   bool
	AllowForget    bool
	ForgetInterval time.Duration // least time between two forgets of a node that has peers
	FlushRetention time.Duration // how long a flushed epoch is kept; negative means a day with a disk, and otherwise not at all
	MaxTransfers   int           // state transfers served at once
	TransferRate   int64         // bytes a second, over all transfers served

	PasswordFile      string
	AdminPasswordFile string
	ClusterSecretFile string
	TLSCertFile       string
	TLSKeyFile        string
	Insecure          bool
	MaxClients        int
	MaxClientOutput   int64 // unread reply bytes held for one client
	MaxClientBuffers  int64 // bytes held for all clients together; 0 sizes it by MemoryLimit

	ScriptTime   time.Duration // the longest that one may run
	ScriptMemory int64         // bytes that all which run at once may hold; 0 sizes it by MemoryLimit

	HTTPAddr  string // host:port of the status page, metrics and probes; empty means none
	HTTPPprof bool   // serve profiles there too

	// Shutdown is called for a client's SHUTDOWN. It must not wait, and must lead to Node.Close. If it is nil, SHUTDOWN is refused.
	Shutdown func()

	Blocked []string // for tests; see Node.Block

	LogLevel      string // error, warn, info or debug
	SystemLogTrim int
	Stdout        io.Writer // ready lines; nil discards them
	Stderr        io.Writer // logs; nil discards them
}

// DefaultConfig returns the settings of a node started with no flags.
func DefaultConfig() Config {
	return Config{
		Bind:            "127.0.0.1",
		Port:            6379,
		Addr:            "127.0.0.1:9720",
		Heartbeat:       time.Second,
		SiteWait:        250 * time.Millisecond,
		ElectionTime:    consensus.DefaultElectionTimeout,
		LogRetention:    256 << 20,
		MaxMemoryPolicy: string(storage.NoEviction),
		ForgetInterval:  10 * time.Second,
		FlushRetention:  -1,
		MaxTransfers:    2,
		TransferRate:    128 << 20,
		MaxClients:      10000,
		ScriptTime:      5 * time.Second,
		MaxClientOutput: 256 << 20,
		LogLevel:        "info",
		SystemLogTrim:   200,
	}
}
