package redis

import (
	"bytes"
	"math"
	"strconv"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

var errStreamID = engine.Failf("Invalid stream ID specified as stream command argument")

// parseID reads ms-seq, or ms alone, which gets the seq given.
func parseID(arg []byte, missingSeq uint64) (crdt.StreamID, error) {
	number := func(text []byte) (uint64, error) {
		return strconv.ParseUint(string(engine.NumberText(bytes.TrimPrefix(bytes.TrimLeft(text, " "), []byte("+")))), 10, 64)
	}
	msText, seqText, hasSeq := bytes.Cut(engine.CString(arg), []byte("-"))
	ms, err := number(msText)
	seq := missingSeq
	if hasSeq && err == nil {
		seq, err = number(seqText)
	}
	if err != nil {
		return crdt.StreamID{}, errStreamID
	}
	return crdt.StreamID{Ms: ms, Seq: seq}, nil
}

// parseIDOrEnd also takes - and + for the least and the greatest.
func parseIDOrEnd(arg []byte, missingSeq uint64) (crdt.StreamID, error) {
	switch string(arg) {
	case "-":
		return crdt.StreamID{}, nil
	case "+":
		return crdt.LastStreamID, nil
	}
	return parseID(arg, missingSeq)
}

func parseIDs(args [][]byte) (ids []crdt.StreamID, err error) {
	for _, arg := range args {
		id, err := parseID(arg, 0)
		if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// parseBound returns the outermost id that one end of a range includes. A parenthesis leaves the given one out.
func parseBound(arg []byte, end crdt.End) (crdt.StreamID, error) {
	missingSeq := either[uint64](end == crdt.Left, 0, math.MaxUint64)
	if len(arg) < 2 || arg[0] != '(' {
		return parseIDOrEnd(arg, missingSeq)
	}
	id, err := parseID(arg[1:], missingSeq)
	id, ok := either(end == crdt.Left, id.Next, id.Previous)()
	if err == nil && !ok {
		err = engine.Failf("invalid %s ID for the interval", either(end == crdt.Left, "start", "end"))
	}
	return id, err
}

func parseRange(from, to []byte) (first, last crdt.StreamID, err error) {
	first, err = parseBound(from, crdt.Left)
	if err == nil {
		last, err = parseBound(to, crdt.Right)
	}
	return first, last, err
}

func replyID(c *engine.Context, id crdt.StreamID) { c.Out.Bulk(id.AppendText(c.Scratch[:0])) }

func replyIDs(c *engine.Context, ids []crdt.StreamID) {
	c.Out.Array(len(ids))
	for _, id := range ids {
		replyID(c, id)
	}
}

func idField(c *engine.Context, name string, id crdt.StreamID) {
	c.Out.BulkString(name)
	replyID(c, id)
}

// wantedID is what XADD is given.
type wantedID struct {
	crdt.StreamID
	anyMs, anySeq bool
}

func parseWantedID(arg []byte) (w wantedID, err error) {
	if string(arg) == "*" {
		return wantedID{anyMs: true, anySeq: true}, nil
	}
	ms, anySeq := bytes.CutSuffix(arg, []byte("-*"))
	if anySeq && bytes.Contains(ms, []byte("-")) {
		return w, errStreamID
	}
	w.StreamID, err = parseID(ms, 0)
	w.anySeq = anySeq
	return w, err
}

// after returns the id of an entry that follows last. stamp is zero, unless another node may be choosing
// one too. It then becomes the low half of a new seq, so that the two differ.
func (w wantedID) after(last crdt.StreamID, nowMs uint64, stamp uint32) (crdt.StreamID, error) {
	id := w.StreamID
	if w.anyMs {
		id.Ms = max(nowMs, last.Ms)
	}
	if w.anySeq && id.Ms == last.Ms {
		id.Seq = last.Seq + 1
		if stamp != 0 {
			id.Seq = (last.Seq>>32 + 1) << 32
		}
		if w.anyMs && id.Seq == 0 {
			id.Ms++
		}
	}
	if w.anySeq {
		id.Seq |= uint64(stamp)
	}
	switch {
	case last == crdt.LastStreamID:
		return id, engine.Failf("The stream has exhausted the last possible ID, unable to add more items")
	case id.Compare(last) <= 0:
		return id, engine.Failf("The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return id, nil
}
