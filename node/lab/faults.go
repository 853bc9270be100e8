package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluicedb/sluice/node"
)

// Stop stops a node cleanly, unless it is stopped. A memory-only node leaves the cluster. In a
// partition it may fail to, and its vote is then lost, so Stop refuses what could end the quorum for good.
func (l *Lab) Stop(i int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.members[i]
	split := slices.ContainsFunc(l.members, func(other *member) bool { return other.side != m.side })
	if m.node != nil && m.config.DiskDir == "" && (split || l.voteLost) {
		if up := slices.DeleteFunc(slices.Clone(l.members), func(m *member) bool { return m.node == nil }); l.voteLost || len(up) < 3 {
			return fmt.Errorf("%s is memory-only, and stopping it now could end the quorum for good; "+
				"first heal and start the other nodes, or give the nodes a directory", Name(i))
		}
		l.voteLost = true
	}
	return l.stop(i)
}

func (l *Lab) stop(i int) error {
	running := l.members[i].node
	l.members[i].node = nil
	if running == nil {
		return nil
	}
	return running.Close()
}

// Start starts a node on the ports it had, unless it is running. In a cluster with
// no other fault, it returns once the node is a settled member.
func (l *Lab) Start(ctx context.Context, i int) error {
	if err := l.launch(i); err != nil {
		return err
	}
	return l.settleIfWhole(ctx)
}

// settleIfWhole does not wait for a cluster that may lack a quorum.
func (l *Lab) settleIfWhole(ctx context.Context) error {
	if slices.ContainsFunc(l.Nodes(), func(n Node) bool { return !n.Running || n.Side != 0 }) {
		return nil
	}
	err := l.settle(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.voteLost = l.voteLost && err != nil
	return err
}

func (l *Lab) launch(i int) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.members[i]
	if m.node != nil {
		return nil
	}
	m.config.Seeds, m.config.Blocked = nil, l.across(m)
	for _, other := range l.members {
		if other.node != nil {
			m.config.Seeds = append(m.config.Seeds, other.node.Addr())
		}
	}
	m.node, err = node.Start(m.config)
	if err != nil {
		return fmt.Errorf("%s: %w", Name(i), err)
	}
	m.config.Port, m.config.Addr, m.page = m.node.Port(), m.node.Addr(), m.node.StatusURL()
	_, m.config.HTTPAddr, _ = strings.Cut(m.page, "://")
	return nil
}

// Partition cuts some nodes off from all the others. Earlier cuts stay, but for those among these nodes.
func (l *Lab) Partition(nodes ...int) {
	l.rewire(func() {
		side := 1
		for slices.ContainsFunc(l.members, func(m *member) bool { return m.side == side }) {
			side++
		}
		for _, i := range nodes {
			l.members[i].side = side
		}
	})
}

// Heal mends every link. If no node is stopped, it waits until the cluster has settled.
func (l *Lab) Heal(ctx context.Context) error {
	l.mend()
	return l.settleIfWhole(ctx)
}

func (l *Lab) mend() {
	l.rewire(func() {
		for _, m := range l.members {
			m.side = 0
		}
	})
}

func (l *Lab) rewire(move func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	move()
	for _, m := range l.members {
		if m.node != nil {
			m.node.Block(l.across(m)...)
		}
	}
}

// across names the nodes that m is cut off from.
func (l *Lab) across(m *member) (names []string) {
	for i, other := range l.members {
		if other.side != m.side {
			names = append(names, Name(i))
		}
	}
	return names
}
