package importer

import (
	"cmp"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/rdb"
)

// elementsPerCommand keeps each command brief, so that Sluice runs it at once and other clients wait little.
const elementsPerCommand = 128

// loader turns values in Redis's format into commands. As an rdb.Sink, it takes one key at a time.
type loader struct {
	to     *destination
	holder *holder // nil unless the source is followed

	key      []byte
	kind     rdb.Kind
	deadline int64
	begun    bool   // a part of the key has been sent
	elements []byte // that have yet to be sent, as the words of a command
	words    int
}

// adders names the command that adds elements to each kind of collection.
var adders = map[rdb.Kind]string{rdb.List: "RPUSH", rdb.Set: "SADD", rdb.ZSet: "ZADD", rdb.Hash: "HSET"}

// load replaces a key of the selected database with the value that read yields. If that fails
// halfway it removes the key, since a part would pass for the whole.
func (l *loader) load(key []byte, kind rdb.Kind, deadline int64, read func(rdb.Sink) error) error {
	l.key, l.kind, l.deadline, l.begun, l.elements, l.words = key, kind, deadline, false, l.elements[:0], 0
	err := read(l)
	if err == nil {
		err = l.sendElements()
	}
	if err != nil && l.begun {
		return cmp.Or(l.to.do("DEL", key), err)
	}
	if l.begun && deadline != 0 {
		return l.to.do("PEXPIREAT", key, l.holder.key(deadline))
	}
	return err
}

// begin comes before each part of a collection.
func (l *loader) begin() error {
	if l.begun {
		return nil
	}
	l.begun = true
	return l.to.do("DEL", l.key)
}

// send queues a command that has to follow the elements so far.
func (l *loader) send(name string, arguments ...[]byte) error {
	return cmp.Or(l.sendElements(), l.begin(), l.to.do(name, arguments...))
}

func (l *loader) sendElements() error {
	if l.words == 0 {
		return nil
	}
	if err := l.begin(); err != nil {
		return err
	}
	l.to.start(adders[l.kind], 1+l.words)
	l.to.bytes = append(appendWord(l.to.bytes, l.key), l.elements...)
	l.to.queued += len(l.key) + len(l.elements) + wordCost*(3+l.words)
	l.elements, l.words = l.elements[:0], 0
	return l.to.end()
}

func (l *loader) add(word []byte) { l.elements, l.words = appendWord(l.elements, word), l.words+1 }

func (l *loader) Element(e rdb.Element) error {
	switch {
	case l.kind == rdb.String && l.deadline == 0:
		return l.to.do("SET", l.key, e.Text)
	case l.kind == rdb.String:
		return l.to.do("SET", l.key, e.Text, []byte("PXAT"), l.holder.key(l.deadline))
	case e.Deadline != 0:
		return l.send("HSETEX", l.key, []byte("PXAT"), l.holder.field(e.Deadline), []byte("FIELDS"), []byte("1"), e.Text, e.Value)
	case l.kind == rdb.ZSet:
		var score [32]byte
		l.add(strconv.AppendFloat(score[:0], e.Score, 'g', -1, 64))
	}
	l.add(e.Text)
	if l.kind == rdb.Hash {
		l.add(e.Value)
	}
	if l.words >= elementsPerCommand || len(l.elements) >= bufferBytes {
		return l.sendElements()
	}
	return nil
}

func idWord(id rdb.StreamID) []byte { return crdt.StreamID(id).AppendText(nil) }

func (l *loader) Entry(id rdb.StreamID, words [][]byte) error {
	return l.send("XADD", append([][]byte{l.key, idWord(id)}, words...)...)
}

func (l *loader) History(h rdb.History) (err error) {
	if !l.begun { // only a group can make a stream that has no entry
		err = cmp.Or(l.send("XGROUP", []byte("CREATE"), l.key, nil, []byte("0"), []byte("MKSTREAM")), l.send("XGROUP", []byte("DESTROY"), l.key, nil))
	}
	if crdt.StreamID(h.MaxDeleted).Compare(crdt.StreamID(h.Last)) > 0 { // Redis 7.0 lets an XSETID go back that far
		h.MaxDeleted = h.Last
	}
	return cmp.Or(err, l.send("XSETID", l.key, idWord(h.Last), []byte("ENTRIESADDED"), decimal(int64(h.Added)), []byte("MAXDELETEDID"), idWord(h.MaxDeleted)))
}

func (l *loader) Group(g rdb.Group) error {
	return l.send("XGROUP", []byte("CREATE"), l.key, g.Name, idWord(g.Last), []byte("ENTRIESREAD"), decimal(g.Read))
}

func (l *loader) Consumer(group []byte, c rdb.Consumer) (err error) {
	for first := true; err == nil && (first || len(c.Pending) > 0); first = false {
		words, n := [][]byte{l.key, group, c.Name, decimal(c.SeenMs), decimal(c.ActiveMs)}, min(len(c.Pending), elementsPerCommand)
		for _, p := range c.Pending[:n] {
			words = append(words, idWord(p.ID), decimal(p.DeliveredMs), decimal(p.Deliveries))
		}
		c.Pending, err = c.Pending[n:], l.send("RESTORECONSUMER", words...)
	}
	return err
}
