package cli

import (
	"math"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
)

// setting is one flag of node start, which is also a variable and a file key.
type setting struct {
	name, alias string
	value       value
	usage       string // a word in backquotes names the flag's value
}

type settingGroup struct {
	title    string
	settings []setting
}

// settingsOf returns every setting, bound to the fields of c.
func settingsOf(c *node.Config) []settingGroup {
	const many = math.MaxInt32
	policies := node.MaxMemoryPolicies()
	return []settingGroup{
		{"Clients", []setting{
			{"port", "p", number(&c.Port, 0, math.MaxUint16), "client `PORT`; 0 picks a free one, and a free cluster port too unless --addr is given"},
			{"bind", "", text(&c.Bind), "`HOST` on which the client port listens"},
			{"max-clients", "", number(&c.MaxClients, 1, many), "most connections at once, `N`"},
			{"max-client-output", "", size(&c.MaxClientOutput), "`SIZE` of unread replies held for one client"},
			{"max-client-buffers", "", size(&c.MaxClientBuffers), "`SIZE` of all clients' input, MULTI queues and unread replies together (default: 2GiB, or less to fit the memory limit)"},
			{"script-time", "", duration(&c.ScriptTime), "most `SECONDS` that a script may run"},
			{"script-memory", "", size(&c.ScriptMemory), "`SIZE` that all running scripts together may hold (default: 512MiB, or less to fit the memory limit)"},
		}},
		{"Cluster", []setting{
			{"addr", "a", text(&c.Addr), "cluster address that other nodes dial, `HOST:PORT[:NAME]`"},
			{"seed-addrs", "s", list(&c.Seeds), "`ADDRS` of other nodes, split on spaces or commas"},
			{"cluster-bind", "", text(&c.ClusterBind), "`HOST` on which the cluster port listens, if not that of --addr"},
			{"heartbeat-time", "H", duration(&c.Heartbeat), "`SECONDS` between anti-entropy rounds; may be fractional"},
			{"site", "", text(&c.Site), "`NAME` of the node's site; a write waits only for the nodes of its own (default: all are one site)"},
			{"site-wait", "", duration(&c.SiteWait), "most `SECONDS` that a write waits for a node of its site"},
			{"election-time", "", duration(&c.ElectionTime), "`SECONDS` that the leader may be silent; at least twice the longest round trip, and the same on every node"},
			{"max-transfers", "", number(&c.MaxTransfers, 1, many), "most state transfers served at once, `N`"},
			{"transfer-rate", "", size(&c.TransferRate), "`SIZE` sent a second, over all state transfers"},
			{"rejoin", "", onOff(&c.Rejoin), "join anew and keep the data, after a removal or another node's recovery"},
			{"hold-level", "", number(&c.HoldLevel, 0, math.MaxUint8), "keep the cluster at this `LEVEL` during an upgrade, so that it can be rolled back; 0 lets it rise"},
		}},
		{"Storage", []setting{
			{"disk-dir", "D", localPath(&c.DiskDir), "data `DIR`; without it the node is memory-only"},
			{"fsync", "", choice(&c.FsyncAlways, []string{"everysec", "always"}, []bool{false, true}), "`WHEN` the log is synced: everysec or always"},
			{"cache-size", "", size(&c.CacheSize), "`SIZE` of the key cache; a memory-only node holds no more than this (default: 1GiB, or less to fit the memory limit)"},
			{"maxmemory", "", size(&c.MaxMemory), "`SIZE` that the data may reach, in memory or on disk (default: no bound with a disk, and otherwise --cache-size)"},
			{"maxmemory-policy", "", choice(&c.MaxMemoryPolicy, policies, policies), "`POLICY` by which keys are then deleted on all nodes, if all have the same: " + strings.Join(policies, ", ")},
			{"memory-limit", "", size(&c.MemoryLimit), "`SIZE` of the memory by which the node sizes itself (default: its container's limit)"},
			{"log-retention", "", size(&c.LogRetention), "`SIZE` of the log kept for absent peers"},
			{"min-free-disk", "", size(&c.MinFreeDisk), "refuse writes below this `SIZE` of free disk (default: a tenth of the disk, at most 512MiB)"},
			{"backup-root", "", localPath(&c.BackupRoot), "the only `DIR` under which this node writes file backups"},
		}},
		{"Resets", []setting{
			{"allow-flush", "", onOff(&c.AllowFlush), "consent to FLUSHALL and FLUSHDB"},
			{"allow-flushdb", "", onOff(&c.AllowFlushDB), "consent to FLUSHDB alone"},
			{"flush-retention", "", flushRetention(&c.FlushRetention), "`TIME` for which a flushed epoch is kept, so that unflush can bring it back; 0 keeps none (default: 24h with a disk, and otherwise 0)"},
			{"allow-forget", "", onOff(&c.AllowForget), "accept SYSTEM FORGETALL"},
			{"forget-interval", "", duration(&c.ForgetInterval), "least `TIME` between two forgets of a node that has peers"},
		}},
		{"Security", []setting{
			{"password-file", "", localPath(&c.PasswordFile), "`FILE` with the password of the user default"},
			{"admin-password-file", "", localPath(&c.AdminPasswordFile), "`FILE` with the password of the user admin; without it, members, backups and DR can be changed only from this machine"},
			{"cluster-secret-file", "", localPath(&c.ClusterSecretFile), "`FILE` with the secret that authenticates and encrypts the cluster port"},
			{"tls-cert-file", "", localPath(&c.TLSCertFile), "PEM `FILE` with the certificate of the client port"},
			{"tls-key-file", "", localPath(&c.TLSKeyFile), "PEM `FILE` with its private key"},
			{"insecure", "", onOff(&c.Insecure), "allow a non-loopback listener without its password or secret"},
		}},
		{"Monitoring", []setting{
			{"http-addr", "", text(&c.HTTPAddr), "`HOST:PORT` for the status page, /metrics, /healthz and /readyz"},
			{"http-pprof", "", onOff(&c.HTTPPprof), "serve profiles to the admin user, under /debug/pprof/"},
			{"log-level", "L", logLevel(&c.LogLevel), "`LEVEL`: error, warn, info or debug"},
			{"system-log-trim", "T", number(&c.SystemLogTrim, 0, many), "lines kept for SYSTEM GETLOG, `N`"},
		}},
	}
}

func startFlags(hidden bool) []cli.Flag {
	flags := []cli.Flag{&cli.StringFlag{Name: "config", Usage: "TOML `FILE` whose keys are the names of these flags", Hidden: hidden}}
	defaults := node.DefaultConfig()
	for _, group := range settingsOf(&defaults) {
		for _, s := range group.settings {
			flags = append(flags, s.flag(group.title, hidden))
		}
	}
	return flags
}

func (s setting) flag(category string, hidden bool) cli.Flag {
	aliases := strings.Fields(s.alias)
	switch s.value.(type) {
	case toggle:
		return &cli.BoolFlag{Name: s.name, Aliases: aliases, Usage: s.usage, Category: category, Hidden: hidden, DisableDefaultText: true}
	case field[[]string]:
		return &cli.StringSliceFlag{Name: s.name, Aliases: aliases, Usage: s.usage, Category: category, Hidden: hidden}
	}
	return &cli.StringFlag{Name: s.name, Aliases: aliases, Usage: s.usage, Category: category, Hidden: hidden, DefaultText: s.value.String()}
}

// fromFlag sets the value if its flag was given.
func (s setting) fromFlag(c *cli.Context) error {
	if !c.IsSet(s.name) {
		return nil
	}
	given := c.String(s.name)
	if _, repeats := s.value.(field[[]string]); repeats {
		given = strings.Join(c.StringSlice(s.name), ",")
	}
	return s.assign(c, "--"+s.name, given)
}

func (s setting) assign(c *cli.Context, source, given string) error {
	if err := s.value.set(given); err != nil {
		return usagef(c, "%s is %q, but %v", source, given, err)
	}
	return nil
}
