package dr

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/cluster"
	"github.com/sluicedb/sluice/node/internal/replicas"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/storage"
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
	Process    string         `json:"process"`
	ClientAddr string         `json:"client_addr"`
	Cursor     storage.Cursor `json:"cursor"`
	LastWrite  crdt.Time      `json:"last_write"`
	Keys       int64          `json:"keys"`
	Merging    bool           `json:"merging,omitempty"`
	Revision   uint64         `json:"revision,omitempty"` // of its control state
}

type reports []replicas.Answer[memberReport]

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
		Cursor: storage.Cursor{Epoch: db.Epoch(), Vector: db.Vector()}, LastWrite: db.LastWrite(), Keys: db.Keys(),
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

// askMembers asks every member once.
func askMembers[Req, Resp any](ctx context.Context, d *DR, timeout time.Duration, method string, req Req) []replicas.Answer[Resp] {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	state, _ := d.Cluster.Control()
	return replicas.AskAll(state.Members, func(m raftfsm.Member) (Resp, error) {
		return cluster.Call[Req, Resp](ctx, d.Cluster, m, method, req)
	})
}

func (d *DR) glance(ctx context.Context, req memberRequest) reports {
	return askMembers[memberRequest, memberReport](ctx, d, glanceTimeout, methodMember, req)
}

// confirm has each member save this node's control state, act on it, and only then
// report. Under a lock, the cursors are therefore final.
func (d *DR) confirm(ctx context.Context) reports {
	state, _ := d.Cluster.Control()
	timeout := confirmTimeout
	if len(d.Cluster.Spread(ctx)) > 0 {
		timeout = glanceTimeout // the wait for those that are away has been had once
	}
	return askMembers[memberRequest, memberReport](ctx, d, timeout, methodMember, memberRequest{Revision: state.Revision, Durable: true})
}

func (r reports) answered() reports {
	return slices.DeleteFunc(slices.Clone(r), func(a replicas.Answer[memberReport]) bool { return a.Err != nil })
}

// absent names the members that did not answer, or is empty.
func (r reports) absent() string {
	var names []string
	for _, a := range r {
		if refusal, ok := a.Err.(*admin.Error); ok { //nolint:errorlint // Call wraps no refusal
			names = append(names, a.Member.Name+" ("+refusal.Message+")")
		} else if a.Err != nil {
			names = append(names, a.Member.Name+" (unreachable)")
		}
	}
	return strings.Join(names, ", ")
}

// common returns what every member that answered has of an epoch, and false if none answered.
func (r reports) common(epoch uint64) (common crdt.Vector, ok bool) {
	for _, a := range r.answered() {
		switch cursor := a.Reply.Cursor; {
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
	for _, a := range r.answered() {
		if a.Reply.Cursor.Epoch > sum.Cursor.Epoch {
			sum.Cursor = storage.Cursor{Epoch: a.Reply.Cursor.Epoch}
		}
		if a.Reply.Cursor.Epoch == sum.Cursor.Epoch {
			sum.Cursor.Vector.Join(a.Reply.Cursor.Vector)
		}
		sum.LastWrite, sum.Keys, sum.Merging = max(sum.LastWrite, a.Reply.LastWrite), max(sum.Keys, a.Reply.Keys), sum.Merging || a.Reply.Merging
	}
	return sum
}

func (r reports) processes() (all []string) {
	for _, a := range r.answered() {
		all = append(all, a.Reply.Process)
	}
	return all
}

func (r reports) quorum(state raftfsm.State) bool {
	votes := 0
	for _, a := range r.answered() {
		if state.IsVoter(a.Member.ID) {
			votes++
		}
	}
	return 2*votes > len(state.Voters)
}
