package decision

import (
	"errors"
	"slices"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/raftfsm"
)

const (
	// RetryEvery is how often a Call that waits needs Advance.
	RetryEvery = 20 * time.Millisecond
	// LongestCall bounds the wait for a decider that is in reach, but slow.
	LongestCall = 30 * time.Second
)

// Refused is the failure of a Call that has had no effect, and never will.
type Refused string

func (r Refused) Error() string { return string(r) }

// The failures of a Call that may have taken effect.
var (
	ErrUnknown   = errors.New("the decider was lost before it answered, so the command may or may not have taken effect")
	ErrReplyLost = errors.New("the command has taken effect, but its reply was lost with the connection to the decider")
)

const (
	noDecider   Refused = "this node knows of no decider, since it does not reach a majority of the voters or an election is under way"
	unreached   Refused = "this node cannot reach the decider"
	unanswered  Refused = "the decider did not answer"
	leftWaiting Refused = "the decider changed"
)

// Question is what a node asks of the decider.
type Question struct {
	Have   crdt.Frontier
	Synced bool
	Body   []byte
	Writes bool // it may; otherwise it is safe to decide twice
	// Unwanted, unless it is nil, is closed when the asker has gone. The Caller's owner then calls Withdraw.
	Unwanted <-chan struct{}
}

// Call is one Question on its way.
type Call struct {
	// Done is closed once Result or Err is set.
	Done   chan struct{}
	Result Result
	Err    error

	Question
	id        ID
	began     time.Time
	since     time.Time // from when its patience counts
	refusal   Refused   // why it has not been decided so far
	retryAt   time.Time
	withdrawn bool
	attempt
}

// attempt is a copy of a Call that the decider may have. It is zero if there is none.
type attempt struct {
	term uint64
	to   string
	// stranded: the connection has broken, so no Answer will come.
	stranded bool
	// doubt is nil while Raft's log can be trusted to show whether the attempt has written.
	doubt error
}

// Caller forwards one node's calls, and sees to it that each is decided once at most. It is not safe for concurrent use.
//
// It needs no table of old requests on the decider for that. An attempt names the one term in which it may be
// decided, and a batch that writes lists its calls. Every member reads Raft's log. So when this node sees the next
// term begin and has met no receipt, the attempt has had no effect and never will, and another can be made.
type Caller struct {
	patience time.Duration
	send     func(to string, r *Request) bool
	last     ID
	calls    []*Call // oldest first
	now      raftfsm.Decisions
	leader   string // as this node's Raft server believes
	ending   uint64 // the term whose end it has asked for, on the present connection
}

// NewCaller returns a Caller that gives up a call after so long without a decider. process is random.
// send must not block, and returns false only if it has certainly sent nothing.
func NewCaller(process uint64, patience time.Duration, send func(to string, r *Request) bool) *Caller {
	return &Caller{patience: patience, send: send, last: ID{Process: process}}
}

// Decisions returns the term and the last decision, as far as this node has read Raft's log.
func (c *Caller) Decisions() raftfsm.Decisions { return c.now }

// SetLeader says which member this node's Raft server follows, if any.
func (c *Caller) SetLeader(id string) { c.leader = id }

// Ask begins a Call.
func (c *Caller) Ask(now time.Time, q Question) *Call {
	c.last.Number++
	call := &Call{Done: make(chan struct{}), Question: q, id: c.last, began: now, since: now, refusal: noDecider}
	c.calls = append(c.calls, call)
	c.Advance(now, call)
	return call
}

func (c *Caller) find(id ID) *Call {
	i, found := slices.BinarySearchFunc(c.calls, id.Number, func(call *Call, number uint64) int { return int(call.id.Number - number) })
	if !found || id.Process != c.last.Process {
		return nil
	}
	return c.calls[i]
}

func (c *Caller) finish(call *Call, result Result, err error) {
	c.calls = slices.DeleteFunc(c.calls, func(other *Call) bool { return other == call })
	call.Result, call.Err = result, err
	close(call.Done)
}

// Advance does what is due for a Call.
func (c *Caller) Advance(now time.Time, call *Call) {
	if c.find(call.id) == nil {
		return
	}
	if call.term == 0 && call.withdrawn {
		c.GiveUp(call)
		return
	}
	if call.term == 0 && !now.Before(call.retryAt) {
		c.try(call)
	}
	inHand := call.term != 0 && !call.stranded && call.to == c.leader
	if inHand {
		call.since = now
	}
	switch {
	case now.Sub(call.since) > c.patience || now.Sub(call.began) > LongestCall:
		c.GiveUp(call)
	case call.stranded && call.to == c.leader && c.ending != call.term && c.send(call.to, &Request{Term: call.term}):
		c.ending = call.term // only the end of the term can show what became of the call
	}
}

// try makes an attempt, if there is a decider.
func (c *Caller) try(call *Call) {
	switch decider := c.now.Decider; {
	case decider == "" || decider != c.leader:
		call.refusal = noDecider
	case c.send(decider, &Request{ID: call.id, Term: c.now.Term, Have: call.Have, Synced: call.Synced, Body: call.Body}):
		call.attempt = attempt{term: c.now.Term, to: decider}
	default:
		call.refusal = unreached
	}
}

// Withdraw has a Call refused if that can still be done. Otherwise it goes on to its result.
func (c *Caller) Withdraw(now time.Time, call *Call) {
	call.withdrawn = true
	if call.term != 0 && c.find(call.id) != nil {
		c.send(call.to, &Request{ID: call.id, Term: call.term, Withdraws: true})
	}
	c.Advance(now, call)
}

// GiveUp ends a Call now, unless it has ended.
func (c *Caller) GiveUp(call *Call) {
	switch {
	case c.find(call.id) == nil:
	case call.term == 0:
		c.finish(call, Result{}, call.refusal)
	case !call.Writes:
		c.finish(call, Result{}, unanswered)
	case call.doubt != nil:
		c.finish(call, Result{}, call.doubt)
	default:
		c.finish(call, Result{}, ErrUnknown)
	}
}

// Receive takes the decider's Answer.
func (c *Caller) Receive(now time.Time, a Answer) {
	switch call := c.find(a.ID); {
	case call == nil || call.term != a.Term: // it answers an earlier attempt, and the present one may yet write
	case a.Refusal != "":
		call.attempt, call.refusal = attempt{}, Refused(a.Refusal)
		call.since, call.retryAt = call.began, now.Add(RetryEvery)
		if now.Sub(call.began) > c.patience {
			c.GiveUp(call)
		}
	default:
		c.finish(call, a.Result, nil)
	}
}

// Disconnected says that a connection to a member has ended, and that no more will come from it.
func (c *Caller) Disconnected(from string) {
	c.ending = 0
	for _, call := range c.calls {
		switch {
		case call.to != from:
		case call.Writes:
			call.stranded = true
		default:
			call.attempt, call.refusal = attempt{}, unreached
		}
	}
}

// Skipped says that this node may have missed some of Raft's log. Follow comes next.
func (c *Caller) Skipped() {
	for _, call := range c.calls {
		if call.term != 0 && call.Writes && call.doubt == nil {
			call.doubt = ErrUnknown
		}
	}
}

// Follow takes the next entry of Raft's log that is about decisions: how they stand after it, and its batch if it has one.
func (c *Caller) Follow(now time.Time, d raftfsm.Decisions, batch *raftfsm.Batch) {
	newTerm := d.Term != c.now.Term
	c.now = d
	if batch != nil {
		c.readReceipts(batch)
	}
	if !newTerm {
		return
	}
	for _, call := range slices.Clone(c.calls) {
		switch {
		case call.term == d.Term:
		case call.doubt != nil:
			c.GiveUp(call)
		default:
			call.attempt, call.refusal, call.retryAt = attempt{}, leftWaiting, now
			c.Advance(now, call)
		}
	}
}

func (c *Caller) readReceipts(batch *raftfsm.Batch) {
	for r := codec.NewReader(batch.Receipts); r.More(); {
		call, reply := c.find(readID(&r)), r.Bytes()
		switch {
		case call == nil:
		case len(reply) == 0:
			call.doubt = ErrReplyLost // unless the Answer comes
		default:
			c.finish(call, Result{After: Frontier(batch.Last), Wrote: true, Reply: reply}, nil)
		}
	}
}
