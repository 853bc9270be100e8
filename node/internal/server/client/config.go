package client

import (
	"maps"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/glob"
	"github.com/sluicedb/sluice/node/internal/engine"
	"github.com/sluicedb/sluice/node/internal/server/resp"
)

// settingValues returns every setting by name.
func settingValues(c *Client) map[string]string {
	n := nodeInfo(c)
	// Redis's names for what tools ask about.
	settings := map[string]string{
		"appendonly":         choose(n.Disk, "yes", "no"),
		"appendfsync":        choose(n.FsyncAlways, "always", "everysec"),
		"save":               "",
		"databases":          strconv.Itoa(crdt.Databases),
		"maxclients":         strconv.Itoa(n.MaxClients),
		"maxmemory":          strconv.FormatInt(n.MaxMemory, 10),
		"maxmemory-policy":   string(n.Policy),
		"port":               strconv.Itoa(c.service.port),
		"proto-max-bulk-len": strconv.Itoa(resp.DefaultLimits().ArgBytes),
		"timeout":            "0",
	}
	maps.Copy(settings, n.Settings)
	for _, setting := range settable(c) {
		settings[setting.Name] = setting.Get()
	}
	return settings
}

func configGet(c *Client, patterns [][]byte) error {
	settings, found := settingValues(c), map[string]string{}
	for _, pattern := range patterns {
		if len(pattern) > glob.MaxPattern {
			return engine.ErrLongPattern
		}
		for name, value := range settings {
			if engine.MatchesName(pattern, name) {
				found[name] = value
			}
		}
	}
	c.out.Map(len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		engine.TextField(&c.out, name, found[name])
	}
	return nil
}
