package cluster

import (
	"slices"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/health"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	copyWayOut    = health.CopyWayOut
	rejoinWayOut  = health.RejoinWayOut
	recoverWayOut = "start the missing voters; if they are gone for good, run `sluice node admin recover` on one survivor"
)

// View is an immutable snapshot of what the data plane needs to know.
type View struct {
	ClusterID string // empty until the node has joined
	Epoch     uint64 // of the cluster; the data is in it unless Refusal is set
	Self      raftfsm.Member
	Peers     []raftfsm.Member // every other member, sorted by name
	Joined    bool
	Removed   bool
	Modes     [raftfsm.Databases]raftfsm.Mode
	Events    uint16 // as in raftfsm.State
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
		v.Removed == w.Removed && v.Modes == w.Modes && v.Events == w.Events && slices.Equal(v.Peers, w.Peers)
}

func sameError(a, b *admin.Error) bool { return a == b || a != nil && b != nil && *a == *b }

// standing is everything that the ledger publishes. It is immutable.
type standing struct {
	record
	halt    health.Notice    // the process has stopped being a member until it restarts
	fence   health.Notice    // the data is stuck in an older epoch
	waiting health.NotJoined // what an unjoined node lacks

	outdated chan struct{} // closed when the next is published
}

// active reports whether the node takes part in a cluster.
func (s *standing) active() bool {
	return s.joined() && !s.removed() && !s.leftBehind() && s.halt == nil
}

// obstacle says why data commands may not run, or returns nil.
func (s *standing) obstacle() (admin.Code, health.Notice) {
	switch {
	case s.halt != nil:
		return admin.Fenced, s.halt
	case !s.joined():
		return admin.Loading, s.waiting
	case s.leftBehind():
		return admin.Fenced, s.recovery()
	case s.removed():
		return admin.Fenced, health.Removed{}
	default:
		return admin.Fenced, s.fence
	}
}

// recovery describes the recovery that left this node behind.
func (s *standing) recovery() health.LeftBehind {
	by := s.successor()
	return health.LeftBehind{Cluster: by.Cluster, Addr: by.Addr}
}

func (s *standing) refusal() *admin.Error {
	code, obstacle := s.obstacle()
	if obstacle == nil {
		return nil
	}
	return refuse(code, "%s", health.Describe(obstacle))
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
		Joined: s.joined(), Removed: s.removed(), Refusal: s.refusal(), ReadOnly: s.readOnly(), Modes: s.State.Modes(), Events: s.State.Events,
	}
}

func refuse(code admin.Code, format string, args ...any) *admin.Error {
	return admin.Errorf(code, format, args...)
}
