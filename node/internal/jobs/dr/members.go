package dr

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/cluster"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	methodMember = "dr.member"

	glanceTimeout  = time.Second
	confirmTimeout = 4 * time.Second
	retryPause     = 50 * time.Millisecond
)

type memberRequest struct {
	// Revision, unless zero, is a control state that the member must have saved and acted on.
	Revision uint64 `json:"revision,omitempty"`
	Durable  bool   `json:"durable,omitempty"` // the cursor must survive power loss
}

type memberReport struct {
	Process    string        `json:"process"`
	ClientAddr string        `json:"client_addr"`
	Cursor     crdt.Frontier `json:"cursor"`
	LastWrite  crdt.Time     `json:"last_write"`
	Keys       int64         `json:"keys"`
	Merging    bool          `json:"merging,omitempty"`
	Revision   uint64        `json:"revision,omitempty"` // of its control state
}

// reports are the answers of the members of this cluster.
type reports struct{ cluster.Answers[memberReport] }

func (d *DR) answerMember(_ context.Context, _ raftfsm.Member, req memberRequest) (memberReport, error) {
	if refusal := d.Cluster.View().Refusal; refusal != nil {
		return memberReport{}, refusal
	}
	if req.Revision != 0 {
		d.applying.Lock() // whatever was let in under an older state is then in the vector
		state, err := d.Cluster.Saved()
		d.applying.Unlock()
		if err != nil {
			return memberReport{}, admin.Errorf(admin.IOError, "it cannot save the control state: %v", err)
		} else if state.Revision < req.Revision {
			return memberReport{}, admin.Errorf(admin.Unavailable, "it has not heard of the change")
		}
	}
	db := d.Store.DB()
	state, _ := d.Cluster.Control()
	report := memberReport{
		Revision: state.Revision, Process: d.process, ClientAddr: d.clientAddr(), Merging: db.Merging(),
		Cursor: db.Frontier(), LastWrite: db.LastWrite(), Keys: db.Keys(),
	}
	if req.Durable {
		return report, db.Sync()
	}
	return report, nil
}

// clientAddr is where this node's client port can probably be reached.
func (d *DR) clientAddr() string {
	host := d.host.Bind
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = d.Cluster.Address().Host
	}
	return net.JoinHostPort(host, strconv.Itoa(d.host.Port))
}

func (d *DR) members() []raftfsm.Member {
	state, _ := d.Cluster.Control()
	return state.Members
}

func (d *DR) glance(ctx context.Context, req memberRequest) reports {
	return reports{cluster.Poll[memberRequest, memberReport](ctx, d.Cluster, d.members(), glanceTimeout, methodMember, req)}
}

// confirm has each member save this node's control state, act on it, and only then
// report. Under a lock, the cursors are therefore final.
func (d *DR) confirm(ctx context.Context) reports {
	state, _ := d.Cluster.Control()
	timeout := confirmTimeout
	if len(d.Cluster.Spread(ctx)) > 0 {
		timeout = glanceTimeout // the wait for those that are away has been had once
	}
	request := memberRequest{Revision: state.Revision, Durable: true}
	return reports{cluster.Poll[memberRequest, memberReport](ctx, d.Cluster, d.members(), timeout, methodMember, request)}
}

// finalCursor returns every write of a locked cluster, given the reports with which all its members confirmed the lock.
func (d *DR) finalCursor(members reports) crdt.Frontier {
	final := members.sum().Cursor
	// A decision that Raft committed just before the lock may have yet to be applied by any member.
	state, _ := d.Cluster.Control()
	final.Join(d.Store.DB().Lift(decision.Frontier(state.Decisions.Last)))
	return final
}

// common returns what every member that answered has of an epoch, and false if none answered.
func (r reports) common(epoch uint64) (common crdt.Vector, ok bool) {
	for _, a := range r.Answered() {
		cursor := a.Reply.Cursor
		switch {
		case cursor.Epoch != epoch:
			return nil, false
		case ok:
			common = common.Meet(cursor.Vector)
		default:
			common, ok = cursor.Vector, true
		}
	}
	return common, ok
}

// sum returns the most that the members have between them.
func (r reports) sum() (sum memberReport) {
	for _, a := range r.Answered() {
		sum.Cursor.Join(a.Reply.Cursor)
		sum.LastWrite, sum.Keys, sum.Merging = max(sum.LastWrite, a.Reply.LastWrite), max(sum.Keys, a.Reply.Keys), sum.Merging || a.Reply.Merging
	}
	return sum
}

func (r reports) processes() (all []string) {
	for _, a := range r.Answered() {
		all = append(all, a.Reply.Process)
	}
	return all
}

func (r reports) quorum(state raftfsm.State) bool {
	votes := 0
	for _, a := range r.Answered() {
		if state.IsVoter(a.Member.ID) {
			votes++
		}
	}
	return 2*votes > len(state.Voters)
}
