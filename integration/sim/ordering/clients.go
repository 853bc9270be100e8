package ordering

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// The keys. Only decisions write turn, and each that writes adds one to it. Plain writes add to jobs and count up ids.
var turnKey, jobsKey, idsKey = redisKey("turn"), redisKey("jobs"), redisKey("ids")

func redisKey(name string) crdt.KeyID {
	return crdt.KeyID{Space: crdt.NewSpace(0, crdt.Redis), Name: []byte(name)}
}

// verb is a decided command.
type verb int

const (
	read verb = iota
	pop       // takes the next turn, and a job if there is one
	swap      // the same, if turn has not changed since the caller watched it
)

// command is the body of a request.
type command struct {
	Call    int
	Verb    verb
	Watched []storage.WatchedKey
	Saw     int // the turn that a swap has read
}

// result is a command's reply.
type result struct {
	Call  int
	Turn  int // as it found it
	Wrote bool
	Job   string
	Saw   int // -1 unless it is a swap
}

type job struct {
	command
	on *node
}

// Parse implements decision.World.
func (w world) Parse(body []byte) (decision.Job, error) {
	j := &job{on: w.node}
	return j, json.Unmarshal(body, &j.command)
}

func (j *job) Intent() storage.Intent { return storage.Intent{Keys: []crdt.KeyID{turnKey, jobsKey}} }

func (j *job) Run(trial *storage.Trial, have crdt.Vector) []byte {
	n, s, r := j.on, trial.Session(), result{Call: j.Call, Saw: j.Saw}
	if n.trial != trial {
		n.tally["calls that were run again"] += count(len(n.results) > 0 && n.results[0].Call == j.Call)
		n.trial, n.results = trial, nil
	}
	n.check(s.Atomically(storage.Intent{Keys: j.Intent().Keys, Writes: j.Verb != read}, func() error {
		r.Turn = n.readTurn(s)
		changed, err := s.ChangedSince(j.Watched, have)
		n.tally["lost watches"] += count(changed)
		r.Wrote = j.Verb != read && !changed
		if !r.Wrote || err != nil {
			return err
		}
		return errors.Join(
			edit(s, turnKey, func(o *crdt.Object, c *crdt.Change) { o.Set(c, []byte(strconv.Itoa(r.Turn+1)), 0) }),
			edit(s, jobsKey, func(o *crdt.Object, c *crdt.Change) {
				if o.Len() > 0 {
					r.Job = string(o.Sample(n.random.IntN).Name)
					o.Remove(c, []byte(r.Job))
				}
			}))
	}))
	n.results = append(n.results, r)
	reply, err := json.Marshal(r)
	n.check(err)
	return reply
}

func edit(s *storage.Session, id crdt.KeyID, describe func(*crdt.Object, *crdt.Change)) error {
	return s.Write(id, func(k *crdt.Key, c *crdt.Change) error {
		describe(new(crdt.Open(k, s.Now())), c)
		return nil
	})
}

func (n *node) open(s *storage.Session, id crdt.KeyID) *crdt.Object {
	k, err := s.Read(id)
	if err != nil {
		n.check(err)
		k = new(crdt.Key)
	}
	return new(crdt.Open(k, s.Now()))
}

func (n *node) readTurn(s *storage.Session) int {
	turn, _ := strconv.Atoi(string(n.open(s, turnKey).Text())) // an unset one is zero
	return turn
}

// act is one step of a client.
func (n *node) act() {
	if n.db().Merging() { // a client would wait for the transfer
		return
	}
	switch choice := n.random.IntN(6); choice {
	case 3, 4:
		name := fmt.Sprint("job", n.history.newID())
		seen := n.db().Frontier()
		if w := n.write(jobsKey, func(o *crdt.Object, c *crdt.Change) { o.AddMember(c, []byte(name)) }); w != nil {
			n.history.writes[n.process] = append(n.history.writes[n.process], plainWrite{n.id, w.last, seen})
		}
	case 5:
		var id int64
		if w := n.write(idsKey, func(o *crdt.Object, c *crdt.Change) { id, _ = o.IncrBy(c, crdt.String, nil, 1) }); w != nil {
			w.id = id
		}
	default:
		n.call(verb(choice))
	}
}

// call is a client that waits for a decision.
type call struct {
	*decision.Call
	number int
	began  time.Duration
	before int // the decisions that had been committed by then
}

func (n *node) call(v verb) {
	s, cmd := n.store.NewSession(), command{Call: n.history.newID(), Verb: v, Saw: -1}
	q := decision.Question{Have: s.Seen(), Writes: v != read}
	if v == swap {
		n.check(s.Watch(turnKey))
		cmd.Saw = n.readTurn(s)
		var err error
		cmd.Watched, q.Have, _, err = s.DescribeWatched()
		n.check(err)
		s.Unwatch()
	}
	n.check(s.Commit())
	if decider := n.caller.Decisions().Decider; decider != "" && n.node(decider).site != n.site {
		q.Synced = true
		n.check(n.db().Sync())
	}
	var err error
	q.Body, err = json.Marshal(cmd)
	n.check(err)
	n.logf("%s calls %+v", n.id, cmd)
	n.calls = append(n.calls, &call{n.caller.Ask(n.now(), q), cmd.Call, n.elapsed, len(n.history.committed)})
}

func (n *node) tendCalls() {
	n.calls = slices.DeleteFunc(n.calls, func(c *call) bool {
		n.caller.Advance(n.now(), c.Call)
		select {
		case <-c.Done:
			n.history.conclude(n, c)
			return true
		default:
			return false
		}
	})
}

// wait is a client whose plain write waits for its site.
type wait struct {
	round   *replication.Round
	need    crdt.Frontier
	last    crdt.Dot
	began   time.Duration
	peers   []*node // that must have the write if the round ends by itself
	id      int64   // that an increment has reached on its own node, or zero
	leaders int     // the history's, at the start
}

// write returns nil if the client would have to wait.
func (n *node) write(id crdt.KeyID, describe func(*crdt.Object, *crdt.Change)) *wait {
	s, rounds := n.store.NewSession(), &n.replica.Rounds
	s.SetNoWait(n.granted != nil)
	err := edit(s, id, describe)
	s.Unlock()
	if errors.Is(err, storage.ErrWouldWait) {
		n.tally["held writes"]++
		return nil
	}
	n.check(err)
	w := &wait{need: s.Written(), last: s.Made().Last, began: n.elapsed, leaders: n.history.leaders}
	rounds.Want(w.need)
	n.check(s.Commit())
	for _, peer := range n.nodes {
		if peer != n && peer.site == n.site && peer.up() && !slices.Contains(rounds.Skipped(), peer.id) {
			w.peers = append(w.peers, peer)
		}
	}
	w.round, n.waits = rounds.Begin(w.need, n.believes), append(n.waits, w)
	return w
}

// forgetWaitsFor excuses a peer that has stopped, and may have lost what it had acknowledged.
func (n *node) forgetWaitsFor(peer *node) {
	for _, w := range n.waits {
		w.peers = slices.DeleteFunc(w.peers, func(other *node) bool { return other == peer })
	}
}

func (n *node) tendWaits() {
	rounds := &n.replica.Rounds
	n.waits = slices.DeleteFunc(n.waits, func(w *wait) bool {
		if w.round != nil && n.elapsed-w.began > rounds.Patience {
			for _, id := range rounds.GiveUp(w.round) {
				n.tally["late peers"]++
				n.forgetWaitsFor(n.node(id))
			}
		}
		if w.round != nil {
			select {
			case <-w.round.Done:
			default:
				return false
			}
		}
		n.history.concludeWait(n, w)
		return true
	})
}
