package node

import (
	"cmp"

	"github.com/sluicedb/sluice/storage"
)

// MaxMemoryPolicies lists the values of Config.MaxMemoryPolicy.
func MaxMemoryPolicies() (names []string) {
	for _, policy := range storage.Policies() {
		names = append(names, string(policy))
	}
	return names
}

func (c *Config) policy() storage.Policy {
	return cmp.Or(storage.Policy(c.MaxMemoryPolicy), storage.NoEviction)
}

// recordedPolicy is the policy as the member's record has it.
func (c *Config) recordedPolicy() string {
	if !c.policy().Evicts() {
		return ""
	}
	return c.MaxMemoryPolicy
}

// bound is the size of the data at which keys are evicted or writes get OOM, or zero if there is none.
func (c *Config) bound() int64 {
	return (&storage.Options{Dir: c.DiskDir, CacheSize: c.CacheSize, MaxMemory: c.MaxMemory}).Bound()
}
