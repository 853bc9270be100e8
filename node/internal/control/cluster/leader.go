package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/sluicedb/sluice/node/admin"
	"github.com/sluicedb/sluice/node/internal/control/consensus"
	"github.com/sluicedb/sluice/node/internal/control/rpc"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	leaderTimeout  = 8 * time.Second // room for two elections
	attemptTimeout = 4 * time.Second
)

// Codes that pass between members only: askLeader retries on both.
const (
	codeNotDone admin.Code = "NOTDONE" // nothing was proposed
	codeUnknown admin.Code = "UNKNOWN" // it may yet commit
)

var errNotLeader = verdict(consensus.ErrNotLeader)

// verdict turns an error from Raft into what the caller may conclude from it.
func verdict(err error) *admin.Error {
	if errors.Is(err, consensus.ErrNotLeader) {
		return refuse(codeNotDone, "%v", err)
	}
	return refuse(codeUnknown, "%v", err)
}

// askLeader calls the leader, whoever that becomes, for as long as a quorum is
// in reach. request is told whether an earlier attempt may have taken effect.
// It fails with UNAVAILABLE only if it is certain that none did.
func askLeader[Req, Resp any](ctx context.Context, p *peers, recent roll, method string, request func(retry bool) Req) (Resp, error) {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	var none Resp
	var pace backoff
	uncertain := false
	leader, known := p.knownLeader(recent)
	for {
		if known {
			attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
			reply, err := call[Req, Resp](attempt, p.network, leader, method, request(uncertain))
			cancel()
			refusal, answered := errors.AsType[*admin.Error](err)
			uncertain = uncertain || rpc.Resent(err)
			switch {
			case err == nil:
				return reply, nil
			case rpc.NotSent(err) || (answered && refusal.Code == codeNotDone):
			case !answered || refusal.Code == codeUnknown:
				uncertain = true
			case uncertain && (refusal.Code == admin.Unavailable || refusal.Code == admin.Fenced):
				return none, unknownOutcome(refusal.Message)
			default:
				return none, refusal
			}
		}
		cause := "the cluster elected no leader in time; try again"
		if pace.wait(ctx) {
			reports := p.survey(ctx)
			leader, known = reports.leader()
			if ctx.Err() != nil || reports.quorum(p.ledger.now.Load().State.Voters) {
				continue
			}
			cause = noQuorum(reports)
		}
		if uncertain {
			return none, unknownOutcome(cause)
		}
		return none, refuse(admin.Unavailable, "%s", cause)
	}
}

func unknownOutcome(cause string) *admin.Error {
	return refuse(admin.Unconfirmed, "the request may or may not have been committed, which `sluice node admin history` will show: %s", cause)
}

func noQuorum(reports roll) string {
	absent := reports.names(func(r Report) bool { return !reports.canVote(r.Member.ID) })
	return "the cluster has no quorum without " + list(absent) + "; " + recoverWayOut
}

// knownLeader goes by a recent survey or, if there is none, by Raft's own idea.
func (p *peers) knownLeader(recent roll) (raftfsm.Member, bool) {
	if recent != nil {
		return recent.leader()
	}
	if raft := p.network.raft.Load(); raft != nil {
		return p.ledger.now.Load().State.Member(raft.Leader())
	}
	return raftfsm.Member{}, false
}

// proposal returns the attempts at one command, which all carry its request id.
func (p *peers) proposal(by admin.Caller, cmd raftfsm.Command) func(retry bool) raftfsm.Command {
	now := p.ledger.now.Load()
	cmd.Request, cmd.By = by.RequestID, actor(by, now.Self)
	if cmd.Request == "" {
		cmd.Request = NewID()
	}
	return func(retry bool) raftfsm.Command {
		if retry {
			cmd.RetryOf = now.State.Index
		}
		return cmd
	}
}

func actor(by admin.Caller, through raftfsm.Member) raftfsm.Actor {
	return raftfsm.Actor{UnixMs: time.Now().UnixMilli(), User: by.User, Client: by.Client, Node: through.Name}
}

// rejected words a rejection that its caller has no better words for.
func rejected(outcome raftfsm.Outcome) error {
	switch outcome.Rejection {
	case "":
		return nil
	case raftfsm.Forgotten:
		return unknownOutcome("too many other requests came before its retry")
	default:
		return refuse(admin.Failed, "the cluster rejected the request: %s", outcome.Rejection)
	}
}
