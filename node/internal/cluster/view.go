package cluster

import (
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	copyWayOut    = "stop the original first, or start this node with an empty --disk-dir to add it as a new member"
	rejoinWayOut  = "restart it with --rejoin to join again with its data"
	recoverWayOut = "start the missing voters; if they are gone for good, run `sluice node admin recover` on one survivor"
	fenceWayOut   = "restart it with --allow-flush to drop its data and follow the cluster"
)

// View is an immutable snapshot of what the data plane needs to know.
type View struct {
	ClusterID string // empty until the node has joined
	Epoch     uint64 // of the cluster; the data is in it unless Refusal is set
	Self      raftfsm.Member
	Peers     []raftfsm.Member // every other member, sorted by name
	Joined    bool
	Removed   bool
	// Refusal is nil if data commands may run. Otherwise it is LOADING or
	// FENCED, with the cause and the way out.
	Refusal *admin.Error
	// ReadOnly is nil unless a DR tag locks the cluster.
	ReadOnly *admin.Error
	// Changed is closed when a newer View exists.
	Changed <-chan struct{}
}

func (v *View) same(w *View) bool {
	return sameError(v.Refusal, w.Refusal) && sameError(v.ReadOnly, w.ReadOnly) && v.ClusterID == w.ClusterID && v.Epoch == w.Epoch && v.Self == w.Self &&
		v.Removed == w.Removed && slices.Equal(v.Peers, w.Peers)
}

func sameError(a, b *admin.Error) bool { return a == b || a != nil && b != nil && *a == *b }

// standing is everything that the ledger publishes. It is immutable.
type standing struct {
	record
	halt    *admin.Problem // the process has stopped being a member until it restarts
	fence   *admin.Problem // the data is stuck in an older epoch
	waiting admin.Problem  // what an unjoined node lacks

	outdated chan struct{} // closed when the next is published
}

// active reports whether the node takes part in a cluster.
func (s *standing) active() bool { return s.joined() && !s.removed() && s.halt == nil }

// obstacle says why data commands may not run, or returns nil.
func (s *standing) obstacle() (admin.Code, *admin.Problem) {
	switch {
	case s.halt != nil:
		return admin.Fenced, s.halt
	case !s.joined():
		return admin.Loading, &admin.Problem{What: "this node has not joined a cluster: " + s.waiting.What, Next: s.waiting.Next}
	case s.removed():
		return admin.Fenced, &admin.Problem{What: "this node was removed from its cluster", Next: rejoinWayOut}
	default:
		return admin.Fenced, s.fence
	}
}

func (s *standing) refusal() *admin.Error {
	code, problem := s.obstacle()
	if problem == nil {
		return nil
	}
	return refuse(code, "%s; %s", problem.What, problem.Next)
}

func (s *standing) readOnly() *admin.Error {
	tag, locked := s.State.Lock()
	if !locked {
		return nil
	}
	return refuse(admin.ReadOnly, "this cluster is the destination of DR tag %q; write to its source, or make it writable with `sluice dr switch` or `sluice dr abort`", tag.Name)
}

func (s *standing) view() *View {
	return &View{
		ClusterID: s.State.ClusterID, Epoch: s.Epoch, Self: s.Self, Peers: s.State.Others(s.Self.ID),
		Joined: s.joined(), Removed: s.removed(), Refusal: s.refusal(), ReadOnly: s.readOnly(),
	}
}

func refuse(code admin.Code, format string, args ...any) *admin.Error {
	return admin.Errorf(code, format, args...)
}
