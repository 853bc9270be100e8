package history

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// WriteEDN stores h as Jepsen does: one map a line, in the order of time, with an :invoke and then
// an :ok, a :fail or an :info for each command. The lines of one :key are a history of one object.
func (h *History) WriteEDN(w io.Writer) error {
	operations := h.operations()
	slices.SortStableFunc(operations, func(a, b operation) int { return cmp.Compare(a.Start, b.Start) })
	assignProcesses(operations)

	var lines []line
	for i := range operations {
		o := &operations[i]
		lines = append(lines, line{at: o.Start, operation: o}, line{at: o.End, operation: o, completes: true})
	}
	for i := range h.Faults {
		if f := &h.Faults[i]; len(f.Steps) > 0 {
			lines = append(lines, line{at: f.Start, fault: f}, line{at: f.End, fault: f, completes: true})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.at, b.at) })

	out := bufio.NewWriter(w)
	for index, l := range lines {
		_, _ = fmt.Fprintf(out, "{:index %d, :time %d, %s}\n", index, l.at, l.fields()) // Flush returns any error
	}
	return out.Flush()
}

// operation is a command in Jepsen's words. Its values are EDN.
type operation struct {
	Span
	node        Node
	process     int
	key         string // empty for a flush
	f           string
	given, told string // the :value of its invocation, and of an :ok
	outcome     Outcome
	problem     string
	epoch       uint64 // zero unless it is known to have run in one epoch
}

// line is the start or the end of an operation, or else of a fault.
type line struct {
	at        time.Duration
	operation *operation
	fault     *Fault
	completes bool
}

func (l line) fields() string {
	if l.fault != nil {
		f := map[bool]string{false: "start", true: "stop"}[l.completes]
		return fmt.Sprintf(":type :info, :process :nemesis, :f :%s, :value %s", f, quote(l.fault.Nemesis))
	}
	o, kind, value := l.operation, "invoke", l.operation.given
	if l.completes {
		kind = map[Outcome]string{OK: "ok", Failed: "fail", Unknown: "info"}[o.outcome]
	}
	if kind == "ok" {
		value = o.told
	}
	fields := fmt.Sprintf(":type :%s, :process %d, :f :%s, :value %s, :node %s", kind, o.process, o.f, value, quote(o.node.String()))
	if o.key != "" {
		fields += ", :key " + quote(o.key)
	}
	if o.epoch != 0 {
		fields += fmt.Sprint(", :epoch ", o.epoch)
	}
	if l.completes && o.problem != "" {
		fields += ", :error " + quote(o.problem)
	}
	return fields
}

// quote uses only the escapes that EDN has, which are fewer than Go's.
func quote(text string) string { return `"` + ednEscapes.Replace(strings.ToValidUTF8(text, "?")) + `"` }

var ednEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// assignProcesses numbers the callers as Jepsen needs them: each does one thing at a time, on one
// node, and nothing more after a call whose outcome is unknown. The operations are in the order of their starts.
func assignProcesses(operations []operation) {
	var latest [Nodes][]*operation // of each process that may go on
	processes := 0
	for i := range operations {
		o := &operations[i]
		own := &latest[o.node]
		if free := slices.IndexFunc(*own, func(last *operation) bool { return last.End < o.Start }); free >= 0 {
			o.process = (*own)[free].process
			*own = slices.Delete(*own, free, free+1)
		} else {
			o.process = processes
			processes++
		}
		if o.outcome != Unknown {
			*own = append(*own, o)
		}
	}
}

func (h *History) operations() (all []operation) {
	for i := range h.Ops {
		all = append(all, h.Ops[i].operation())
	}
	for i := range h.Calls {
		all = append(all, h.Calls[i].operation())
	}
	for _, f := range h.Flushes {
		all = append(all, operation{Span: f.Span, node: f.Node, f: "flush", given: "nil", told: fmt.Sprint(f.Epoch), outcome: f.Outcome, problem: f.Error})
	}
	return all
}

func (op *Op) operation() operation {
	value := strconv.FormatInt(op.Value, 10)
	o := operation{Span: op.Span, node: op.Node, key: op.Key, f: string(op.Kind), given: value, told: value, outcome: op.Outcome, problem: op.Refusal}
	if op.EpochBefore == op.EpochAfter {
		o.epoch = op.EpochAfter
	}
	if op.Kind.Reads() {
		o.f, o.given = "read", "nil"
	}
	switch op.Kind {
	case Increment:
		o.f = "add"
	case Assign:
		o.f = "write"
	case ReadRegister:
		o.told = orNil(op.Value)
	case ReadSet:
		o.told = "#{" + strings.Trim(fmt.Sprint(slices.Compact(slices.Clone(op.Members))), "[]") + "}"
	default:
	}
	return o
}

// operation follows Jepsen in calling a command failed if it was answered, and changed nothing.
func (c *Call) operation() operation {
	o := operation{Span: c.Span, node: c.Node, key: c.Key, given: orNil(c.Value), told: orNil(c.Value), outcome: c.Outcome, problem: c.Error}
	took := true
	switch c.Verb {
	case Acquire:
		o.f, took = "acquire", c.Done
	case Release:
		o.f, o.told, took = "release", orNil(c.Result), c.Result != 0
	case Offer, Drop:
		o.f = "enqueue"
	case Pop:
		o.f, o.told, took = "dequeue", orNil(c.Result), c.Result != 0
	case Swap:
		o.f, took = "cas", c.Done
		o.given = fmt.Sprintf("[%s %d]", orNil(c.Result), c.Value)
		o.told = o.given
	case NextID:
		o.f, o.told = "generate", orNil(c.Result)
	case Put:
		o.f = "write"
	case Get:
		o.f, o.told = "read", orNil(c.Result)
	}
	if o.outcome == OK && !took {
		o.outcome = Failed
	}
	return o
}

func orNil(value int64) string {
	if value == 0 {
		return "nil"
	}
	return strconv.FormatInt(value, 10)
}
