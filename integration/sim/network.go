package sim

import (
	"bytes"
	"hash/crc32"
	"slices"
	"time"

	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// link carries messages one way between two machines. It knows nothing of
// processes or connections, so a message can outlive both.
type link struct {
	queue        []packet // by arrival
	lastArrival  time.Duration
	cutUntil     time.Duration
	stalledUntil time.Duration

	sent     []replication.Message // all there have been, for echoes
	transfer []replication.Message // the latest
}

type packet struct {
	arrival time.Duration
	replication.Message
}

func (l *link) enqueue(arrival time.Duration, m replication.Message) {
	i := len(l.queue)
	for i > 0 && l.queue[i-1].arrival > arrival {
		i--
	}
	l.queue = slices.Insert(l.queue, i, packet{arrival, m})
}

// wire is the real codec. It needs an ordered stream, so a message passes through
// both ends as it is sent, and meets the network's faults afterwards.
type wire struct {
	encoder *replication.Encoder
	decoder *replication.Decoder
}

func newWire() *wire {
	stream := new(bytes.Buffer)
	return &wire{replication.NewEncoder(stream), replication.NewDecoder(stream)}
}

func (w *wire) carry(m replication.Message) (replication.Message, error) {
	if err := w.encoder.Encode(m); err != nil {
		return m, err
	}
	if err := w.encoder.Flush(); err != nil {
		return m, err
	}
	m, err := w.decoder.Decode()
	m.Body = bytes.Clone(m.Body)
	return m, err
}

func (n *node) send(to *node, m replication.Message) {
	if n.halted() {
		return
	}
	m, err := n.wire.carry(m)
	if err != nil {
		n.fail(Health, "%s sent a message that does not decode: %v", n.name, err)
		return
	}
	l, p := &n.links[to.index], &n.plan
	n.record(l, m)
	if n.elapsed < l.cutUntil || n.chance(p.lossRate) {
		n.tally[lostMessages]++
		return
	}
	if n.chance(p.duplicateRate) {
		n.tally[duplicates]++
		l.enqueue(n.until(), m)
	}
	if n.chance(p.delayRate) {
		n.tally[delayedMessages]++
		l.enqueue(n.until(), m)
		return
	}
	l.lastArrival = max(l.lastArrival, n.elapsed+n.duration(p.latency))
	l.enqueue(l.lastArrival, m)
}

func (r *run) record(l *link, m replication.Message) {
	r.tally[messages]++
	l.sent = append(l.sent, m)
	switch m.Kind {
	case replication.TransferStart:
		body := codec.NewReader(m.Body)
		r.transfers[m.ID], l.transfer = storage.ReadTransfer(&body).Vector, []replication.Message{m}
	case replication.TransferChunk, replication.TransferEnd:
		l.transfer, r.transferMoved = append(l.transfer, m), r.elapsed
	case replication.Fetched:
		r.tally[relays]++
	default:
	}
}

// echo has a peer's old messages arrive again: its last transfer, or any stretch.
func (n *node) echo(from *node) {
	l := &from.links[n.index]
	old := l.transfer
	if len(old) == 0 || n.chance(0.3) {
		old = l.sent[n.random.IntN(len(l.sent)+1):]
		old = old[:min(len(old), 12)]
	}
	n.logf("is to hear %d old messages from %s", len(old), from.name)
	n.tally[echoes]++
	for _, m := range old {
		l.enqueue(n.elapsed, m)
	}
}

// receive handles the messages that have arrived.
func (n *node) receive() {
	for _, from := range n.nodes {
		l := &from.links[n.index]
		for n.up() && n.elapsed >= l.stalledUntil && len(l.queue) > 0 && l.queue[0].arrival <= n.elapsed {
			m := l.queue[0].Message
			l.queue = l.queue[1:]
			if n.trace != nil {
				n.logf("<- %s %s epoch=%d flag=%t id=%x index=%d vector=%x body=%d/%08x",
					from.name, kindNames[m.Kind], m.Epoch, m.Flag, m.ID, m.Index, m.Vector, len(m.Body), crc32.ChecksumIEEE(m.Body))
			}
			m.Vector = m.Vector.Clone() // the handler may keep it, and the link may send it again
			n.handle(from, m)
		}
	}
}

var kindNames = map[replication.Kind]string{
	replication.Have: "have", replication.Fetch: "fetch", replication.Status: "status", replication.Frames: "frames",
	replication.Fetched: "fetched", replication.TooOld: "too-old", replication.Busy: "busy",
	replication.TransferStart: "transfer-start", replication.TransferChunk: "transfer-chunk", replication.TransferEnd: "transfer-end",
}
