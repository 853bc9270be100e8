package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/internal/textfile"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
)

// ErrConfig matches an error from Start that is the fault of the settings.
var ErrConfig = errors.New("wrong settings")

var siteName = regexp.MustCompile(`^[\w.-]{0,64}$`)

type configError string

func (e configError) Error() string      { return string(e) }
func (configError) Is(target error) bool { return target == ErrConfig }

var logLevels = map[string]slog.Level{"error": slog.LevelError, "warn": slog.LevelWarn, "info": slog.LevelInfo, "debug": slog.LevelDebug}

// check returns the log level of settings that a node can start with.
func (c *Config) check() (slog.Level, error) {
	level, known := logLevels[strings.ToLower(c.LogLevel)]
	for _, rule := range []struct {
		ok     bool
		broken configError
	}{
		{known, "--log-level must be error, warn, info or debug"},
		{c.Port >= 0 && c.Port <= 65535, "--port must be from 0 to 65535"},
		{c.Heartbeat >= time.Millisecond, "--heartbeat-time must be at least 0.001 seconds"},
		{siteName.MatchString(c.Site), "--site may have up to 64 letters, digits, dots, dashes and underscores"},
		{c.SiteWait >= time.Millisecond && c.SiteWait <= time.Minute, "--site-wait must be from 0.001 to 60 seconds"},
		{c.ElectionTime >= 50*time.Millisecond && c.ElectionTime <= 5*time.Second, "--election-time must be from 0.05 to 5 seconds"},
		{c.CacheSize == 0 || c.CacheSize >= 16<<10 && c.CacheSize <= storage.MaxCacheSize, "--cache-size must be from 16KiB to 48GiB"},
		{c.MaxMemory == 0 || c.MaxMemory >= 16<<10, "--maxmemory must be 0, or at least 16KiB"},
		{slices.Contains(storage.Policies(), c.policy()), configError("--maxmemory-policy must be one of " + strings.Join(MaxMemoryPolicies(), ", "))},
		{!c.policy().Evicts() || c.DiskDir == "" || c.MaxMemory > 0, "with a --disk-dir the data has no bound, so --maxmemory-policy needs --maxmemory"},
		{c.LogRetention >= 0, "--log-retention cannot be negative"},
		{c.MinFreeDisk >= 0, "--min-free-disk cannot be negative"},
		{c.ForgetInterval >= 0, "--forget-interval cannot be negative"},
		{c.SystemLogTrim >= 0, "--system-log-trim cannot be negative"},
		{c.HoldLevel >= 0 && c.HoldLevel <= int(raftfsm.TopLevel), configError(fmt.Sprintf("--hold-level must be from 0 to %d", raftfsm.TopLevel))},
		{c.MaxTransfers > 0, "--max-transfers must be at least 1"},
		{c.TransferRate > 0, "--transfer-rate must be more than 0"},
		{c.MaxClients > 0, "--max-clients must be at least 1"},
		{c.MaxClientBuffers == 0 || c.MaxClientBuffers >= 1<<20, "--max-client-buffers must be at least 1MiB"},
		{c.ScriptTime >= 10*time.Millisecond && c.ScriptTime <= 20*time.Second, "--script-time must be from 0.01 to 20 seconds"},
		{c.ScriptMemory == 0 || c.ScriptMemory >= 4<<20, "--script-memory must be at least 4MiB"},
		{c.MaxClientOutput > 0, "--max-client-output must be more than 0"},
		{(c.TLSCertFile == "") == (c.TLSKeyFile == ""), "--tls-cert-file and --tls-key-file go together"},
		{c.HTTPAddr != "" || !c.HTTPPprof, "--http-pprof needs --http-addr"},
	} {
		if !rule.ok {
			return 0, rule.broken
		}
	}
	for _, seed := range c.Seeds {
		if _, err := cluster.ParseAddress(seed); err != nil {
			return 0, configError("--seed-addrs: " + err.Error())
		}
	}
	addr, err := cluster.ParseAddress(c.Addr)
	if err != nil {
		return 0, configError("--addr: " + err.Error())
	}
	if err := c.checkExposure(cmp.Or(c.ClusterBind, addr.Host)); err != nil {
		return 0, err
	}
	return level, cmp.Or(c.checkHTTP(), c.checkBackupRoot())
}

func (c *Config) checkHTTP() error {
	if c.HTTPAddr == "" {
		return nil
	}
	host, port, err := net.SplitHostPort(c.HTTPAddr)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return configError(fmt.Sprintf("--http-addr is %q, but must be HOST:PORT, such as 127.0.0.1:9121", c.HTTPAddr))
	}
	if !c.Insecure && c.PasswordFile == "" && !isLoopback(host) {
		return configError(fmt.Sprintf("the HTTP port on %q "+exposed, c.HTTPAddr, "password", "--password-file"))
	}
	return nil
}

const exposed = "is open to the network with no %s: give %s, or --insecure if every host that can reach it is trusted"

// checkBackupRoot makes the folder if it is missing, as is done for --disk-dir.
func (c *Config) checkBackupRoot() error {
	if c.BackupRoot == "" {
		return nil
	}
	if err := os.MkdirAll(c.BackupRoot, 0o700); err != nil {
		return configError("--backup-root must be a folder: " + err.Error())
	}
	return nil
}

// checkExposure refuses a port that the network could reach with nothing to prove.
func (c *Config) checkExposure(clusterHost string) error {
	switch {
	case c.Insecure:
	case c.PasswordFile == "" && !isLoopback(c.Bind):
		return configError(fmt.Sprintf("the client port on %q "+exposed, c.Bind, "password", "--password-file"))
	case c.ClusterSecretFile == "" && !isLoopback(clusterHost):
		return configError(fmt.Sprintf("the cluster port on %q "+exposed, clusterHost, "secret", "--cluster-secret-file"))
	}
	return nil
}

func isLoopback(host string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return !a.IsLoopback() })
}

// minSecretLength is the least for a cluster secret, guesses at which can be tested offline.
const minSecretLength = 16

func (c *Config) readSecrets(log *slog.Logger) ([][]byte, error) {
	if c.ClusterSecretFile == "" {
		return nil, nil
	}
	secrets, err := textfile.ReadSecrets(c.ClusterSecretFile, minSecretLength)
	if err != nil {
		return nil, fmt.Errorf("--cluster-secret-file: %w", err)
	}
	if secrets.Warning != "" {
		log.Warn(secrets.Warning)
	}
	return secrets.Values, nil
}

func (n *Node) warnOfPasswords() {
	for _, warning := range n.credentials.Warnings() {
		n.log.Warn(warning)
	}
}
