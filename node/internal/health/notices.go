package health

import (
	"fmt"

	"github.com/sluicedb/sluice/node/admin"
)

var (
	notJoined       = unfit("not_joined")
	removed         = unfit("removed")
	fenced          = unfit("fenced")
	runsOnCopy      = unfit("runs_on_copy")
	leftBehind      = unfit("left_behind")
	controlFailing  = critical("control_failing")
	copyTurnedAway  = warning("copy_turned_away")
	joinRefused     = warning("join_refused")
	peerMismatch    = warning("peer_mismatch")
	foreignCluster  = warning("foreign_cluster")
	oldClusterAlive = warning("old_cluster_alive")
)

// The ways out that the cluster package also gives in its errors.
const (
	CopyWayOut       = "stop the original first, or start this node with an empty --disk-dir to add it as a new member"
	RejoinWayOut     = "restart it with --rejoin to join again with its data"
	allowFlushWayOut = "restart it with --allow-flush to drop its data and follow the cluster"
)

// Standing is what a member's control plane knows of itself.
type Standing struct {
	Obstacle Notice   // why it serves no data, or nil
	Notices  []Notice // what it has met lately, which no state records
}

func (s Standing) problems(self string) (problems []admin.Problem) {
	if s.Obstacle != nil {
		problems = append(problems, s.Obstacle.problem(self))
	}
	for _, notice := range s.Notices {
		problems = append(problems, notice.problem(self))
	}
	return problems
}

// Notice is one thing that a member's control plane has met. Each kind is a small
// struct that can be compared with ==.
type Notice interface {
	problem(self string) admin.Problem
}

// Describe words a notice for the member's own log, or for an error that it gives a client.
func Describe(notice Notice) string { return notice.problem("this node").String() }

// NotJoined says what a node that is in no cluster waits for. The zero value is a node that has just started.
type NotJoined struct {
	Reason JoinWait
	Whom   string // the cluster or the nodes that it waits for
	Cause  string
}

// JoinWait is a reason why a node has not joined.
type JoinWait int

// The reasons.
const (
	AskingSeeds    JoinWait = iota
	JoinFailed              // Cause says how
	ClusterSilent           // no member of the cluster Whom answers
	SeedsSilent             // Whom do not answer, and Cause says why the first does not
	FounderUnready          // Whom does not agree on who founds the cluster
	AwaitsFounder           // Whom is about to found it
)

func (n NotJoined) problem(self string) admin.Problem {
	what, next := "it is asking its seeds", "try again shortly"
	switch n.Reason {
	case AskingSeeds:
	case JoinFailed:
		what, next = n.Cause, "it keeps trying"
	case ClusterSilent:
		what = "no member of cluster " + n.Whom + " answers"
		next = "start one or name one in --seed-addrs; if that cluster is gone, restart this node without the control folder of its --disk-dir"
	case SeedsSilent:
		what, next = fmt.Sprintf("it waits for %s (%s)", n.Whom, n.Cause), "start every seed, or correct --seed-addrs"
	case FounderUnready:
		what, next = "it waits for "+n.Whom+", which is not ready to found one with the same nodes", "see the status of that node"
	case AwaitsFounder:
		what = "it waits for " + n.Whom + " to found it"
	}
	return notJoined.problem(details{member: self, what: self + " has not joined a cluster: " + what, next: next})
}

// Removed says that the cluster has removed this node.
type Removed struct{}

func (Removed) problem(self string) admin.Problem {
	return removed.problem(details{member: self, what: self + " was removed from its cluster", next: RejoinWayOut})
}

// HoldsFlushedData says that this node has data from before a flush to which it did not consent.
type HoldsFlushedData struct{ Epoch uint64 }

func (n HoldsFlushedData) problem(self string) admin.Problem {
	return fenced.problem(details{
		member: self,
		what:   fmt.Sprintf("%s is fenced: the cluster was flushed, and it holds data of epoch %d and runs without --allow-flush", self, n.Epoch),
		next:   allowFlushWayOut,
	})
}

// FlushFailed says that this node's storage could not follow a flush.
type FlushFailed struct{ Cause string }

func (n FlushFailed) problem(self string) admin.Problem {
	return fenced.problem(details{member: self, what: self + " cannot apply a flush: " + n.Cause, next: "repair its disk; it keeps trying"})
}

// RunsOnCopy says that a member turned this node away as a copy of another. Refusal is that member's words.
type RunsOnCopy struct{ Refusal string }

func (n RunsOnCopy) problem(self string) admin.Problem {
	return runsOnCopy.problem(details{member: self, what: n.Refusal, next: CopyWayOut})
}

// CopyTurnedAway says that the node at Addr runs on a copy of the data directory of the member Original.
type CopyTurnedAway struct{ Addr, Original string }

func (n CopyTurnedAway) problem(string) admin.Problem {
	return copyTurnedAway.problem(details{
		member: n.Original,
		what:   fmt.Sprintf("the node at %s runs on a copy of the data directory of %s, and was turned away", n.Addr, n.Original),
		next:   "stop it, or start it with an empty --disk-dir",
	})
}

// ControlFailing says that this node cannot use its control folder.
type ControlFailing struct {
	Task  ControlTask
	Cause string
	Fault ControlFault
	Voter bool
}

// ControlFault is what is wrong with a control folder.
type ControlFault int

// The faults.
const (
	DiskFailing   ControlFault = iota // it is full, read-only, missing or gives errors
	FolderMoved                       // it still exists, but its path leads elsewhere
	FolderDamaged                     // a file in it is damaged, or was overwritten
)

// ControlTask is something that a node needs its control folder for, worded to follow "cannot".
type ControlTask string

// The tasks.
const (
	ChangeClusters ControlTask = "change clusters"
	SaveState      ControlTask = "save the control state"
	TakePartInRaft ControlTask = "take part in Raft"
)

func (n ControlFailing) problem(self string) admin.Problem {
	const joinAnew = "stop it, move the control folder of its --disk-dir away and start it with --seed-addrs, and it joins anew with its data"
	d := details{member: self, what: fmt.Sprintf("%s cannot %s: %s", self, n.Task, n.Cause)}
	if n.Voter && n.Task == TakePartInRaft {
		d.what = fmt.Sprintf("%s is a voter and cannot vote or %s: %s", self, n.Task, n.Cause)
	}
	switch n.Fault {
	case DiskFailing:
		d.next = "make room on its disk, or repair it; it keeps trying"
	case FolderMoved:
		d.next = "put its own control folder back, and it goes on by itself; or " + joinAnew
	case FolderDamaged:
		d.next = "check its disk; if this lasts, " + joinAnew
	}
	return controlFailing.problem(d)
}

// JoinRefused says that the leader turned a node away. Why and Next are what the node was told.
type JoinRefused struct{ Name, Addr, Why, Next string }

func (n JoinRefused) problem(string) admin.Problem {
	return joinRefused.problem(details{member: n.Name, what: fmt.Sprintf("%s at %s cannot join: %s", n.Name, n.Addr, n.Why), next: n.Next})
}

// Mismatch says that this node and the one at Addr cannot talk. How and Next come from the handshake.
type Mismatch struct{ Addr, How, Next string }

func (n Mismatch) problem(self string) admin.Problem {
	return peerMismatch.problem(details{member: self, what: fmt.Sprintf("%s finds that the node at %s %s", self, n.Addr, n.How), next: n.Next})
}

// Neighbour is a node of another cluster that this one has met.
type Neighbour struct{ Name, Addr, Cluster string }

func (n Neighbour) who() string { return n.Name + " at " + n.Addr }

// LeftBehind says that this node's cluster was recovered without it, as Cluster, which has a member at Addr.
type LeftBehind struct{ Cluster, Addr string }

func (n LeftBehind) problem(self string) admin.Problem {
	return leftBehind.problem(details{
		member: self,
		what:   fmt.Sprintf("%s is fenced: its cluster was recovered without it as the new cluster %s, which has a member at %s", self, n.Cluster, n.Addr),
		next:   RejoinWayOut,
	})
}

// OldClusterAlive says that the neighbour is still in a cluster that this one was recovered from.
type OldClusterAlive struct{ Neighbour }

func (n OldClusterAlive) problem(string) admin.Problem {
	return oldClusterAlive.problem(details{member: n.Name, what: n.who() + " is still in the cluster that this one was recovered from", next: RejoinWayOut})
}

// ForeignCluster says that the neighbour's cluster has nothing to do with this one.
type ForeignCluster struct{ Neighbour }

func (n ForeignCluster) problem(string) admin.Problem {
	return foreignCluster.problem(details{
		member: n.Name,
		what:   fmt.Sprintf("%s belongs to a different cluster, %s, and two clusters never merge", n.who(), n.Cluster),
		next: "correct --seed-addrs; or stop the node that should move, and start it with seeds and an empty --disk-dir " +
			"(to bring its data along, delete only the control folder there; --rejoin does not apply)",
	})
}
