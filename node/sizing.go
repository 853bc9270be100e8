package node

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/sluicedb/sluice/node/internal/descriptors"
)

const (
	mib = 1 << 20

	defaultFlushRetention = 24 * time.Hour

	// The defaults where memory is no concern.
	defaultCacheSize     = 1024 * mib
	defaultClientBuffers = 2048 * mib
	defaultScriptMemory  = 512 * mib

	leastMemory = 64 * mib  // the program itself, with badger's buffers
	restAdvised = 512 * mib // what the manual advises beside 1.5 times the cache
)

// Sized returns the settings with MemoryLimit, FlushRetention, and the sizes that were left at 0, filled in as Start does.
func (c Config) Sized() (Config, error) {
	if c.FlushRetention < 0 && c.DiskDir != "" {
		c.FlushRetention = defaultFlushRetention
	}
	c.FlushRetention = max(c.FlushRetention, 0)
	err := c.fitMemory()
	return c, err
}

// fitMemory settles the sizes that depend on the memory limit, and refuses a cache that cannot fit.
func (c *Config) fitMemory() error {
	if c.MemoryLimit == 0 {
		contained, _ := memlimit.FromCgroup() // outside a container, or with no limit, it fails and gives 0
		c.MemoryLimit = int64(contained)
	}
	limit := c.MemoryLimit
	if limit == 0 {
		c.CacheSize = cmp.Or(c.CacheSize, defaultCacheSize)
		c.MaxClientBuffers = cmp.Or(c.MaxClientBuffers, defaultClientBuffers)
		c.ScriptMemory = cmp.Or(c.ScriptMemory, defaultScriptMemory)
		return nil
	}
	// A full cache takes a quarter more than its size, as room for Go's collector.
	largest := (limit - leastMemory) / 5 * 4
	if largest < mib {
		return configError(fmt.Sprintf("the memory limit is %dMiB, and a node needs more than %dMiB: raise the container's limit or --memory-limit",
			limit/mib, leastMemory/mib))
	}
	fitting := max((limit-restAdvised)/3*2, limit/4)
	if c.DiskDir == "" { // its log is in memory too, and so is a state transfer until that is applied
		fitting = min(fitting, limit/3)
		c.LogRetention = min(c.LogRetention, limit/8)
	}
	fitting = min(fitting, largest, defaultCacheSize) / mib * mib
	if c.CacheSize > largest {
		return configError(fmt.Sprintf("--cache-size is %dMiB, which cannot fit the memory limit of %dMiB, so the node would be killed as it filled: "+
			"leave the flag out to get %dMiB, or raise the container's limit or --memory-limit to %dMiB",
			c.CacheSize/mib, limit/mib, fitting/mib, (c.CacheSize/2*3+restAdvised)/mib))
	}
	c.CacheSize = cmp.Or(c.CacheSize, fitting)
	c.MaxClientBuffers = cmp.Or(c.MaxClientBuffers, min((limit-c.CacheSize)/4, defaultClientBuffers))
	c.ScriptMemory = cmp.Or(c.ScriptMemory, min((limit-c.CacheSize)/8, defaultScriptMemory))
	return nil
}

// fitDescriptors lowers MaxClients to the clients' share of the limit on open files.
func (c *Config) fitDescriptors(log *slog.Logger) descriptors.Shares {
	shares := descriptors.Divide()
	if c.MaxClients > shares.Clients {
		log.Warn("lowered --max-clients, so that clients cannot take the files that storage needs; raise ulimit -n for more",
			"max_clients", shares.Clients, "asked", c.MaxClients, "ulimit", shares.Limit)
		c.MaxClients = shares.Clients
	}
	return shares
}
