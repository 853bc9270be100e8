package ordering

import (
	"bytes"
	"slices"
	"time"

	"github.com/sluicedb/sluice/decision"
	"github.com/sluicedb/sluice/replication"
)

// network carries messages between processes. It may lose, delay and reorder them, but repeats none.
type network struct {
	packets     []packet
	lastArrival map[[2]*node]time.Duration // as a rule, messages keep their order
}

type packet struct {
	from, to *node
	process  *process // to which it is addressed
	arrival  time.Duration
	deliver  func()
	// lost is called in place of deliver, if the message is on a connection that would show its loss.
	lost func()
}

func (w *network) send(from, to *node, deliver, lost func()) {
	p := packet{from, to, to.process, from.elapsed, deliver, lost}
	if from != to {
		p.arrival += from.duration(from.latency)
	}
	if w.lastArrival == nil {
		w.lastArrival = map[[2]*node]time.Duration{}
	}
	p.arrival = max(p.arrival, w.lastArrival[[2]*node{from, to}])
	w.lastArrival[[2]*node{from, to}] = p.arrival
	if from != to && from.chance(from.lossRate) {
		p.arrival += from.duration(100 * from.pace)
	}
	w.packets = append(w.packets, p)
}

func (w *network) deliver(r *run) {
	packets := w.packets
	w.packets = nil
	for _, p := range packets {
		switch {
		case r.elapsed < p.arrival || p.to.paused():
			w.packets = append(w.packets, p)
		case p.to.up() && p.to.process == p.process && (p.from == p.to || !p.from.cut() && !p.to.cut() && !r.chance(r.lossRate)):
			p.deliver()
		case p.lost != nil:
			p.lost()
		}
	}
}

// breakLink ends a node's connection to the decider. Requests that are on their way may still arrive.
func (w *network) breakLink(r *run, n *node) {
	if n.up() && n.linkTo != n.id {
		r.logf("%s loses its link to %s", n.id, n.linkTo)
		n.link++
		n.caller.Disconnected(n.linkTo)
	}
}

// sendRequest sends for the Caller.
func (n *node) sendRequest(id string, request *decision.Request) bool {
	to, p := n.node(id), n.process
	if !to.up() {
		return false
	}
	n.linkTo = id
	sent, err := decision.ReadRequest(request.Append(nil))
	n.check(err)
	n.logf("%s asks %s for %d in term %d", n.id, id, sent.ID.Number, sent.Term)
	n.network.send(n, to, func() { to.decider.Receive(n.now(), n.id, sent) }, func() { n.loseLink(p) })
	return true
}

func (n *node) loseLink(of *process) {
	if n.process == of {
		n.network.breakLink(n.run, n)
	}
}

// Answer implements decision.World.
func (w world) Answer(id string, answer *decision.Answer) {
	to := w.node.node(id)
	if !to.up() {
		return
	}
	sent, err := decision.ReadAnswer(answer.Append(nil))
	w.check(err)
	w.logf("%s answers %d of %s: %q %s", w.id, sent.ID.Number, id, sent.Reply, sent.Refusal)
	p, link := to.process, to.link
	w.network.send(w.node, to, func() {
		if to.link == link {
			to.caller.Receive(to.now(), sent)
		}
	}, func() { to.loseLink(p) })
}

// replicate sends a message of anti-entropy.
func (n *node) replicate(to *node, m replication.Message) {
	toSender := slices.Contains([]replication.Kind{replication.Have, replication.Fetch, replication.Ack}, m.Kind)
	if !to.up() || !toSender && n.elapsed < n.mutedUntil {
		return
	}
	m.Vector, m.Body = m.Vector.Clone(), bytes.Clone(m.Body)
	n.network.send(n, to, func() {
		if toSender {
			to.replica.Rounds.Hear(n.now(), n.id, m, to.db().Vector)
			to.senders[n.id].Handle(m)
		} else if to.receiver.Handle(n.now(), n.id, m) {
			to.nextTick = time.Time{}
		}
	}, nil)
}
