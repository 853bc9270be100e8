package feed

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/codec"
	"github.com/sluicedb/sluice/internal/dial"
	"github.com/sluicedb/sluice/raftfsm"
	"github.com/sluicedb/sluice/replication"
	"github.com/sluicedb/sluice/storage"
)

// One member reads another's log in turns, in replication's encoding. A Fetch
// holds a cursor, and as its Index the epoch that the reader's node is in. The answer
// is Frames, with a storage.Reach as its Index and the Reading's time as its ID.
const (
	logKind = "stream-log"

	dialTimeout = time.Second
	// A read fails once nothing has come for this long.
	silence = 2 * time.Second
	// An unused connection is closed after this long.
	logIdle = time.Minute
)

func (s *Streams) serveLog(_ raftfsm.Member, conn net.Conn) {
	defer func() { _ = conn.Close() }()
	decoder, encoder, follower := replication.NewDecoder(conn), replication.NewEncoder(conn), s.store.Follower()
	for conn.SetDeadline(time.Now().Add(logIdle)) == nil {
		request, err := decoder.Decode()
		if err != nil {
			return
		}
		s.cluster.AdoptEpoch(request.Index)
		reading := storage.Reading{Reach: storage.NotYet} // a fenced member may hold writes that the reader lacks
		if s.cluster.View().Refusal == nil {
			_ = s.store.DB().WriteLog() // what it cannot log, it cannot serve
			reading = follower.Read(&crdt.Frontier{Epoch: request.Epoch, Vector: request.Vector})
		}
		answer := replication.Message{Kind: replication.Frames, Index: uint64(reading.Reach), ID: uint64(reading.Time), Body: reading.Frames}
		if encoder.Encode(answer) != nil || encoder.Flush() != nil {
			return
		}
	}
}

// remoteLog is a connection to the log of one member.
type remoteLog struct {
	conn    net.Conn
	encoder *replication.Encoder
	decoder *replication.Decoder
}

func (s *Streams) dialLog(ctx context.Context, m raftfsm.Member) (*remoteLog, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := s.cluster.DialStream(ctx, m, logKind)
	if err != nil {
		return nil, err
	}
	conn = dial.Watchful(conn, silence)
	return &remoteLog{conn, replication.NewEncoder(conn), replication.NewDecoder(conn)}, nil
}

// read is storage.Follower.Read. After an error the connection is of no more use.
func (l *remoteLog) read(ctx context.Context, c *crdt.Frontier, ourEpoch uint64) (storage.Reading, error) {
	defer context.AfterFunc(ctx, l.close)()
	request := replication.Message{Kind: replication.Fetch, Epoch: c.Epoch, Vector: c.Vector, Index: ourEpoch}
	if err := errors.Join(l.encoder.Encode(request), l.encoder.Flush()); err != nil {
		return storage.Reading{}, err
	}
	answer, err := l.decoder.Decode()
	if err != nil {
		return storage.Reading{}, err
	}
	reached := c.Vector.Clone()
	for frames := codec.NewReader(answer.Body); frames.More(); {
		f, err := crdt.PeekFrame(frames.Bytes())
		if err != nil || !f.Ready(reached) {
			return storage.Reading{}, codec.ErrMalformed
		}
		reached.Advance(f.Last())
	}
	c.Vector = reached
	return storage.Reading{Reach: storage.Reach(answer.Index), Frames: answer.Body, Time: crdt.Time(answer.ID)}, nil
}

func (l *remoteLog) close() { _ = l.conn.Close() }
