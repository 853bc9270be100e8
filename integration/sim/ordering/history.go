package ordering

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/sluicedb/sluice/decision"
)

// history is the oracle. It knows only which results Raft has committed, in which order, and
// holds them to what one Redis would have done, and the clients' replies to them.
type history struct {
	ids       int
	committed []result
	batches   []reservedBatch
	writes    map[*process][]plainWrite
	refused   map[int]bool // calls that were told that they will never take effect

	// Since the last flush.
	turn   int
	popped map[string]bool

	// leaders counts the changes in who believes whom to lead. given is the ids of increments since the last.
	leaders int
	given   map[int64]bool
}

func (h *history) newID() int {
	h.ids++
	return h.ids
}

func (h *history) flush() {
	h.turn, h.popped = 0, map[string]bool{}
	h.changeLeaders()
}

func (h *history) changeLeaders() { h.leaders, h.given = h.leaders+1, map[int64]bool{} }

func (h *history) commit(r *run, results []result) {
	for _, got := range results {
		switch {
		case got.Turn != h.turn:
			r.fail("order: call %d found turn %d, and the decisions before it had reached %d", got.Call, got.Turn, h.turn)
		case !got.Wrote:
		case h.refused[got.Call]:
			r.fail("once: call %d was refused, and has now taken effect", got.Call)
		case slices.ContainsFunc(h.committed, func(e result) bool { return e.Call == got.Call && e.Wrote }):
			r.fail("once: call %d was decided twice", got.Call)
		case got.Saw >= 0 && got.Saw != got.Turn:
			r.fail("watch: call %d had read turn %d, and wrote at turn %d", got.Call, got.Saw, got.Turn)
		case h.popped[got.Job]:
			r.fail("once: %s was popped twice", got.Job)
		case got.Job != "":
			r.tally["pops"]++
			h.popped[got.Job] = true
		}
		h.turn += count(got.Wrote)
		h.committed = append(h.committed, got)
	}
}

func (h *history) conclude(n *node, c *call) {
	n.logf("%s has its answer to call %d: %s %v", n.id, c.number, c.Result.Reply, c.Err)
	since := h.committed[c.before:]
	wrote := slices.IndexFunc(since, func(e result) bool { return e.Call == c.number && e.Wrote })
	var got result
	switch {
	case errors.As(c.Err, new(decision.Refused)):
		n.tally["refused"]++
		if wrote >= 0 {
			n.fail("once: call %d has taken effect, and was refused", c.number)
		}
		h.refuse(c.number)
	case c.Err != nil:
		n.tally["unknown"]++
	case json.Unmarshal(c.Result.Reply, &got) != nil || !slices.Contains(since, got) || wrote >= 0 && since[wrote] != got:
		n.fail("commit: call %d was answered %s, which is not what a majority has", c.number, c.Result.Reply)
	case !got.Wrote:
		n.tally["reads"]++
		h.refuse(c.number)
	default:
		n.tally["decided"]++
		n.decidedAt = max(n.decidedAt, c.began)
	}
}

func (h *history) refuse(call int) {
	if h.refused == nil {
		h.refused = map[int]bool{}
	}
	h.refused[call] = true
}

func (h *history) concludeWait(n *node, w *wait) {
	if w.need.Epoch < n.raft.state().Epoch {
		return
	}
	for _, peer := range w.peers {
		n.tally["site waits"]++
		if !peer.db().Frontier().Covers(w.need) {
			n.fail("site: %s answered a write that %s lacks, and had not been late with", n.id, peer.id)
		}
	}
	agreed := w.leaders == h.leaders && !slices.ContainsFunc(n.nodes, func(m *node) bool { return m.up() && m.believes != n.believes })
	if w.id == 0 || !agreed {
		return
	}
	id := w.id
	if readings := n.replica.Rounds.Readings(w.last, 1); readings != nil {
		n.tally["recounts"]++
		id, _ = strconv.ParseInt(readings[0].Sum, 10, 64)
	} else if n.believes != n.id {
		return // it has counted by itself
	}
	if h.given[id] {
		n.fail("ids: %s gave the id %d a second time", n.id, id)
	}
	h.given[id] = true
}

// checkEnd holds every node's data to the decisions.
func (h *history) checkEnd(r *run) {
	h.checkOverlaps(r)
	for _, n := range r.nodes {
		if r.failure != "" {
			return
		}
		s := n.store.NewSession()
		if turn := n.readTurn(s); turn != h.turn {
			r.fail("value: %s ends at turn %d, not %d", n.id, turn, h.turn)
		}
		for job := range n.open(s, jobsKey).Elements() {
			if h.popped[string(job.Name)] {
				r.fail("value: %s still has %s, which was popped", n.id, job.Name)
			}
		}
		s.Unlock()
	}
}
