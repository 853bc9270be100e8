package links

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/replication"
)

// A turn this long is taken to have kept peers' messages waiting.
const slowTurn = 100 * time.Millisecond

// sharedReceiver lets the connections and the clock take turns at the Receiver.
//
// A turn can last as long as a checkpoint, since applying a frame may have to make room first.
// So only those who bring the Receiver work wait for one. Whoever has a question reads what
// the last turn published, and each connection keeps up its heartbeats by itself.
type sharedReceiver struct {
	turn     sync.Mutex
	receiver *replication.Receiver

	hurry atomic.Bool // for the next Tick
	stall atomic.Pointer[error]
	lags  atomic.Pointer[replication.Lags]
}

// use runs work when its turn comes.
func (s *sharedReceiver) use(work func(r *replication.Receiver, now time.Time)) {
	s.turn.Lock()
	defer s.turn.Unlock()
	began := time.Now()
	work(s.receiver, began)
	if took := time.Since(began); took > slowTurn {
		s.receiver.Excuse(took)
	}
	publish(&s.stall, s.receiver.Stall())
}

// publish stores an error that may be nil. It allocates only for a real one.
func publish(to *atomic.Pointer[error], err error) {
	if err == nil {
		to.Store(nil)
	} else {
		to.Store(new(err))
	}
}
