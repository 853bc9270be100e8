package node

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/internal/replicas"
	"github.com/sluicedb/sluice/node/internal/restore"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodLog  = "syslog"
	logTimeout = time.Second
)

// status is the control plane's status with the data plane's lag and problems added.
func (n *Node) status(ctx context.Context) admin.Status {
	reports := make(chan []replicas.Answer[replicas.Report], 1)
	go func() { reports <- n.replicas.Reports(ctx) }()
	abandoned := make(chan []admin.Problem, 1)
	go func() { abandoned <- n.streams.Problems(ctx) }()
	status, fresh := n.cluster.Status(ctx), map[string]crdt.Vector{}
	answers := <-reports
	for _, a := range answers {
		if a.Err == nil && a.Reply.Epoch == status.Epoch {
			fresh[a.Member.ID] = append(crdt.Vector{}, a.Reply.Vector...)
		}
		for _, p := range a.Reply.Problems {
			status.Problems = append(status.Problems, admin.Problem{What: a.Member.Name + " " + p.What, Next: p.Next})
		}
	}
	status.Problems = slices.Concat(status.Problems, n.replicas.SweepProblems(answers), <-abandoned)
	control, _ := n.cluster.Control()
	status.Problems = append(status.Problems, restore.Problems(control)...)
	for i := range status.Members {
		if m := &status.Members[i]; m.ID != n.cluster.View().Self.ID {
			m.LagSeconds = math.Round(n.links.Lag(m.ID, fresh[m.ID]).Seconds()*1000) / 1000
		}
	}
	return status
}

// dataProblems lists what ails this node's data, each worded to follow its name.
func (n *Node) dataProblems() (problems []admin.Problem) {
	st := n.store.DB().Stats()
	if st.Damage != nil {
		return []admin.Problem{{What: "has damaged data: " + st.Damage.Error(), Next: "stop it, check its disk, and start it on an empty data directory"}}
	}
	if st.Refusal != nil {
		problems = append(problems, admin.Problem{What: "refuses writes: " + st.Refusal.Error(), Next: "make room on it; writes resume by themselves"})
	}
	if stall := n.links.Stall(); stall != nil {
		problems = append(problems, admin.Problem{What: "cannot apply its peers' writes: " + stall.Error(), Next: "mend that, and it catches up by itself"})
	}
	return problems
}

func (n *Node) recentLog(_ context.Context, _ raftfsm.Member, count int) ([]admin.LogLine, error) {
	return n.syslog.Newest(max(count, 0)), nil
}

// systemLog merges the recent lines of this node and of the peers that answer.
func (n *Node) systemLog(ctx context.Context, count int) []admin.LogLine {
	if count < 0 || count > n.config.SystemLogTrim {
		count = n.config.SystemLogTrim
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	answers := replicas.AskAll(n.cluster.View().Peers, func(m raftfsm.Member) ([]admin.LogLine, error) {
		return cluster.Call[int, []admin.LogLine](ctx, n.cluster, m, methodLog, count)
	})
	own := replicas.Answer[[]admin.LogLine]{Member: raftfsm.Member{Name: n.cluster.Address().Name}, Reply: n.syslog.Newest(count)}
	var lines []admin.LogLine
	for _, a := range append(answers, own) {
		for _, line := range a.Reply {
			lines = append(lines, admin.LogLine{Text: a.Member.Name + " " + line.Text, UnixMs: line.UnixMs})
		}
	}
	slices.SortStableFunc(lines, func(a, b admin.LogLine) int { return cmp.Compare(b.UnixMs, a.UnixMs) })
	return lines[:min(count, len(lines))]
}
