package node

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/server/client"
)

// This file is what CONFIG SET, SAVE and SHUTDOWN do to a node.

func (s served) Settings() []client.Setting {
	return []client.Setting{s.n.eventsAsSetting(), s.n.logLevelAsSetting()}
}

// redisLevels are Redis's names for the levels of --log-level. It has none for errors alone.
var redisLevels = map[string]slog.Level{"debug": slog.LevelDebug, "verbose": slog.LevelInfo, "notice": slog.LevelInfo, "warning": slog.LevelWarn}

func (n *Node) logLevelAsSetting() client.Setting {
	get := func() string {
		return map[slog.Level]string{slog.LevelDebug: "debug", slog.LevelInfo: "notice", slog.LevelWarn: "warning", slog.LevelError: "error"}[n.logLevel.Level()]
	}
	parse := func(value string) (client.Change, error) {
		level, known := redisLevels[strings.ToLower(value)]
		if !known {
			level, known = logLevels[strings.ToLower(value)]
		}
		if !known {
			return nil, errors.New("argument(s) must be one of the following: debug, verbose, notice, info, warning, warn, error")
		}
		return func(_ context.Context, by admin.Caller) error {
			n.log.Warn("changed loglevel", "to", level, "user", by.User, "client", by.Client)
			n.logLevel.Set(level)
			return nil
		}, nil
	}
	return client.Setting{Name: "loglevel", Get: get, Parse: parse}
}

func (s served) Save() error {
	if err := s.n.store.Unfit(); err != nil {
		return err
	}
	return s.n.store.Save()
}

func (s served) Rewrite() { s.n.store.RequestCheckpoint() }

func (s served) Shutdown(by admin.Caller) error {
	if s.n.config.Shutdown == nil {
		return admin.Errorf(admin.NotAllowed, "this node runs inside another program, such as sluice lab or a test; stop it there")
	}
	s.n.log.Warn("stopping at a client's SHUTDOWN", "user", by.User, "client", by.Client)
	s.n.config.Shutdown()
	return nil
}
