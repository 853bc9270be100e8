package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node"
)

const (
	patience  = time.Minute
	pollEvery = 5 * time.Millisecond
)

func (l *Lab) running() (nodes []*node.Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.members {
		if m.node != nil {
			nodes = append(nodes, m.node)
		}
	}
	return nodes
}

// settle waits until the running nodes all see each other, with a leader and no change of voters to come.
func (l *Lab) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	nodes := l.running()
	for _, n := range nodes {
		for status := n.Status(ctx); ; status = n.Status(ctx) {
			obstacle := status.Obstacle(len(nodes))
			if obstacle == nil && !status.InStep() {
				obstacle = errors.New("a member has yet to catch up")
			}
			if obstacle == nil {
				break
			}
			if !concurrent.Sleep(ctx, pollEvery) {
				return fmt.Errorf("%s is not ready: %w", status.Name, obstacle)
			}
		}
	}
	return nil
}

// Flush empties every node. It is refused while a member is stopped or cut off.
func (l *Lab) Flush(ctx context.Context) error { return l.ask(ctx, (*node.Node).Flush) }

// Unflush brings back the last epoch that is kept, and keeps the writes made since.
func (l *Lab) Unflush(ctx context.Context) error { return l.ask(ctx, (*node.Node).Unflush) }

// SaveFixture keeps the data as it is now under a name.
func (l *Lab) SaveFixture(ctx context.Context, name string) error {
	return l.ask(ctx, func(n *node.Node, ctx context.Context) error { return n.SaveFixture(ctx, name) })
}

// LoadFixture resets every node to a fixture.
func (l *Lab) LoadFixture(ctx context.Context, name string) error {
	return l.ask(ctx, func(n *node.Node, ctx context.Context) error { return n.LoadFixture(ctx, name) })
}

// Sync returns once every member has all that any had at the call.
func (l *Lab) Sync(ctx context.Context) error {
	nodes := l.Nodes()
	if slices.ContainsFunc(nodes, func(n Node) bool { return n.Side != nodes[0].Side }) {
		return errors.New("the nodes cannot sync across a partition; heal it first")
	}
	return l.ask(ctx, (*node.Node).Sync)
}

// SetMode gives a database a consistency mode.
func (l *Lab) SetMode(ctx context.Context, db int, mode string) error {
	return l.ask(ctx, func(n *node.Node, ctx context.Context) error { return n.SetMode(ctx, db, mode) })
}

// Modes returns the mode of each database, as the first running node knows them, or nil.
func (l *Lab) Modes() []string {
	if nodes := l.running(); len(nodes) > 0 {
		return nodes[0].Modes()
	}
	return nil
}

func (l *Lab) ask(ctx context.Context, call func(*node.Node, context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	nodes := l.running()
	if len(nodes) == 0 {
		return errors.New("no node is running; start one first")
	}
	return call(nodes[0], ctx)
}
