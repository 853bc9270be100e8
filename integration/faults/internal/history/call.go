package history

// Verb is a command that one node decides for the whole cluster.
type Verb string

// The verbs. Every value that is written is used once, and zero stands for a null.
const (
	Acquire Verb = "acquire" // SET NX of Value; Done if it was set
	Release Verb = "release" // GETDEL, which returned Result
	Offer   Verb = "offer"   // adds the job Value by ZADD NX
	Drop    Verb = "drop"    // the same by a plain ZADD, which may reach the decider at any time
	Pop     Verb = "pop"     // ZPOPMIN, which returned Result
	Swap    Verb = "swap"    // sets Value under WATCH, having read Result; Done if EXEC ran
	NextID  Verb = "next-id" // INCR in a strict database, which returned Result
	Put     Verb = "put"     // SET of Value in a strict database
	Get     Verb = "get"     // GET in a strict database, which returned Result
)

// Call is one such command.
type Call struct {
	Span
	Node    Node    `json:"node"`
	Verb    Verb    `json:"verb"`
	Key     string  `json:"key"`
	Value   int64   `json:"value,omitempty"`
	Result  int64   `json:"result,omitempty"`
	Done    bool    `json:"done,omitempty"`
	Outcome Outcome `json:"outcome"`
	Error   string  `json:"error,omitempty"`
}
