package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodLog  = "syslog"
	logTimeout = time.Second
)

func (n *Node) recentLog(_ context.Context, _ raftfsm.Member, count int) ([]admin.LogLine, error) {
	return n.syslog.Newest(max(count, 0)), nil
}

// systemLog merges the recent lines of this node and of the peers that answer.
func (n *Node) systemLog(ctx context.Context, count int) []admin.LogLine {
	if count < 0 || count > n.config.SystemLogTrim {
		count = n.config.SystemLogTrim
	}
	answers := cluster.Poll[int, []admin.LogLine](ctx, n.cluster, n.cluster.View().Peers, logTimeout, methodLog, count)
	own := cluster.Answer[[]admin.LogLine]{Member: raftfsm.Member{Name: n.cluster.Address().Name}, Reply: n.syslog.Newest(count)}
	var lines []admin.LogLine
	for _, a := range append(answers, own) {
		for _, line := range a.Reply {
			lines = append(lines, admin.LogLine{Text: a.Member.Name + " " + line.Text, UnixMs: line.UnixMs})
		}
	}
	slices.SortStableFunc(lines, func(a, b admin.LogLine) int { return cmp.Compare(b.UnixMs, a.UnixMs) })
	return lines[:min(count, len(lines))]
}
