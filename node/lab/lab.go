// Package lab runs a cluster inside one process, on loopback, and breaks it on
// request. The lab command and package sluicetest share it. It may import node
// and internal/concurrent.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/node"
)

// MaxNodes bounds a lab.
const MaxNodes = 100

// Options says what kind of cluster to run.
type Options struct {
	Nodes     int
	Port      int           // of the first node, which the others follow; 0 picks free ones
	Dir       string        // empty means memory-only
	Sites     int           // the nodes are dealt to so many in turn; 0 and 1 give none a site
	Retention time.Duration // how long a flushed epoch is kept
	Pages     bool          // give each node a status page
	LogLevel  string
	Logs      io.Writer
	Adjust    func(index int, config *node.Config) // may be nil
}

// Lab is a cluster. Its nodes are numbered from 0, and it is safe for concurrent use.
type Lab struct {
	mu       sync.Mutex
	members  []*member
	voteLost bool // a memory-only node has stopped in a partition, and has yet to be replaced
}

// member is one node across its restarts, which keep its ports.
type member struct {
	config node.Config
	page   string
	side   int        // nodes on different sides of a partition have no link
	node   *node.Node // nil while it is stopped
}

// Name is what a node is called.
func Name(index int) string { return fmt.Sprintf("node%d", index+1) }

// NodesIn counts the nodes whose data a directory holds.
func NodesIn(dir string) (n int) {
	for ; dir != "" && n < MaxNodes; n++ {
		if _, err := os.Stat(filepath.Join(dir, Name(n))); err != nil {
			break
		}
	}
	return n
}

// Open returns once every node has joined, and the cluster is ready to lose one.
func Open(ctx context.Context, o Options) (_ *Lab, err error) {
	l := new(Lab)
	for i := range o.Nodes {
		l.members = append(l.members, &member{config: o.config(i)})
	}
	for i := 0; i < o.Nodes && err == nil; i++ {
		err = errors.Join(ctx.Err(), l.launch(i))
	}
	if err == nil {
		err = l.settle(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (o Options) config(i int) node.Config {
	config := node.DefaultConfig()
	config.Port, config.Addr = 0, "127.0.0.1:0:"+Name(i)
	if o.Port != 0 {
		config.Port = o.Port + i
	}
	if o.Dir != "" {
		config.DiskDir = filepath.Join(o.Dir, Name(i))
	}
	if o.Sites > 1 {
		config.Site = fmt.Sprintf("site%d", i%o.Sites+1)
	}
	if o.Pages {
		config.HTTPAddr = "127.0.0.1:0"
	}
	config.AllowFlush, config.AllowForget, config.ForgetInterval = true, true, 0
	config.FlushRetention = o.Retention
	config.LogLevel, config.Stderr = o.LogLevel, prefixed{o.Logs, Name(i) + " "}
	if o.Adjust != nil {
		o.Adjust(i, &config)
	}
	return config
}

// Size is the number of nodes, running or not.
func (l *Lab) Size() int { return len(l.members) }

// Node is where one node stands.
type Node struct {
	Name    string `json:"name"`
	Addr    string `json:"-"` // of the client port
	URL     string `json:"url"`
	Page    string `json:"status_url"`
	Running bool   `json:"running"`
	Side    int    `json:"side"` // of a partition; 0 is the main one
	Site    string `json:"site"`
	Decider bool   `json:"decider"` // it believes that it decides what must have one winner
}

// Nodes describes every node.
func (l *Lab) Nodes() (nodes []Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, m := range l.members {
		addr := fmt.Sprintf("127.0.0.1:%d", m.config.Port)
		nodes = append(nodes, Node{Name(i), addr, "redis://" + addr, m.page, m.node != nil, m.side, m.config.Site, m.node != nil && m.node.Decides()})
	}
	return nodes
}

// Close stops the founder last, so that each memory-only node has a leader to tell that it leaves.
func (l *Lab) Close() (err error) {
	l.mend()
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range slices.Backward(l.members) {
		err = errors.Join(err, l.stop(i))
	}
	return err
}

// prefixed marks each write, which is one log line, with the node it came from.
type prefixed struct {
	to     io.Writer
	prefix string
}

func (p prefixed) Write(line []byte) (int, error) {
	if _, err := p.to.Write(append([]byte(p.prefix), line...)); err != nil {
		return 0, err
	}
	return len(line), nil
}
