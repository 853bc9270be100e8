package raftfsm

import "slices"

// The actions of a history.
const (
	ActionFlush   = "flush"
	ActionFlushDB = "flushdb"
	ActionLeave   = "leave"
	ActionRemove  = "remove"
	ActionReplace = "replace"
	ActionRecover = "recover"

	ActionResetStreams = "reset-streams"
	ActionOverflow     = "overflow"
	ActionRelease      = "release"
)

const (
	// MaxEventsPerAction bounds the history. Each action has its own share, so
	// a test suite's flushes never push out a removal or a recovery.
	MaxEventsPerAction = 100
	// maxReceipts is how many of the latest requests a retry is checked against.
	maxReceipts = 512
)

// Actor says who asked for a command, and when by the proposer's clock.
type Actor struct {
	UnixMs int64  `json:"unix_ms"`
	User   string `json:"user,omitempty"`
	Client string `json:"client,omitempty"`
	Node   string `json:"node,omitempty"` // name of the member that was called
}

// Event is one entry of the history.
type Event struct {
	By      Actor  `json:"by"`
	Action  string `json:"action"`
	Outcome string `json:"outcome"`
	Began   uint64 `json:"began,omitempty"`            // the epoch, if it began one
	Merged  bool   `json:"merged,omitempty" level:"2"` // that epoch kept the data of the last
	Wipe    Wipe   `json:"wipe,omitzero" level:"2"`
}

// Wipe says which database a FLUSHDB emptied, and when, so that a restore can find the moment before it.
type Wipe struct {
	DB   int    `json:"db"`
	Time uint64 `json:"time"` // a crdt.Time, which is later than that of every write that it removed
}

// FlushOf finds the event that ended an epoch, if that was recent.
func (s State) FlushOf(epoch uint64) (Event, bool) {
	return first(s.History, func(e Event) bool { return e.Began == epoch+1 })
}

// Receipt remembers a request that applied.
type Receipt struct {
	Request string `json:"request"`
	Index   uint64 `json:"index"`
	Epoch   uint64 `json:"epoch"`
}

// Receipt finds the receipt of a recent request.
func (s State) Receipt(request string) (Receipt, bool) {
	for _, receipt := range s.Receipts {
		if receipt.Request == request {
			return receipt, true
		}
	}
	return Receipt{}, false
}

func (s *State) remember(request string) {
	if request == "" {
		return
	}
	kept := s.Receipts
	if len(kept) >= maxReceipts {
		s.Horizon, kept = kept[0].Index, kept[1:]
	}
	s.Receipts = extended(kept, Receipt{Request: request, Index: s.Index, Epoch: s.Epoch})
}

func (s *State) record(by Actor, action, outcome string) {
	history, count := s.History, 1
	for i := len(history) - 1; i >= 0; i-- {
		if history[i].Action != action {
			continue
		}
		count++
		if count > MaxEventsPerAction && i == 0 {
			history = history[1:]
		} else if count > MaxEventsPerAction {
			history = slices.Delete(slices.Clone(history), i, i+1)
		}
	}
	s.History = extended(history, Event{By: by, Action: action, Outcome: outcome})
}

// extended is append for a list that earlier States share, and an item that is not zero. It takes the room past the
// list's end, which none of them can see, unless another successor has. So a flush need not copy hundreds of items.
func extended[T comparable](list []T, item T) []T {
	var unused T
	if len(list) < cap(list) && list[:cap(list)][len(list)] != unused {
		list = slices.Clip(list)
	}
	return append(list, item)
}
