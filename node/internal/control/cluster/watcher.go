package cluster

import "log/slog"

// watcher logs what changed between two surveys, so that a member that is down
// costs one line and not one for each heartbeat.
type watcher struct {
	log    *slog.Logger
	last   roll
	leader string
}

// up reports whether a member answered the last survey.
func (w *watcher) up(id string) bool { return w.last.reachable(id) }

func (w *watcher) note(reports roll) {
	for _, report := range reports {
		m := report.Member
		before := w.last.of(m.ID)
		switch {
		case before.Reachable && !report.Reachable:
			w.log.Warn("a member is unreachable", "name", m.Name, "addr", m.Addr)
		case before.Member.ID != "" && !before.Reachable && report.Reachable:
			w.log.Info("a member is reachable", "name", m.Name, "addr", m.Addr)
		}
	}
	w.last = reports

	leader, ok := reports.leader()
	switch {
	case leader.ID == w.leader:
	case ok:
		w.log.Info("the cluster has a leader", "name", leader.Name)
	default:
		w.log.Warn("the cluster has no leader; reads and plain writes go on; conditional writes, pops, flushes and membership changes wait")
	}
	w.leader = leader.ID
}
