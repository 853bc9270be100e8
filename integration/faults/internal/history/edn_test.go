package history

import (
	"strings"
	"testing"
)

func TestEDNPairsEachCallWithItsEndAndRetiresAProcessThatWasNotAnswered(t *testing.T) {
	h := History{
		Ops: []Op{
			{Span: Span{1, 4}, Kind: Add, Key: "s", Value: 7, Outcome: OK, EpochBefore: 2, EpochAfter: 2},
			{Span: Span{2, 3}, Kind: ReadSet, Key: "s", Members: []int64{5, 7}, Outcome: OK, EpochBefore: 2, EpochAfter: 3},
			{Span: Span{5, 6}, Kind: Increment, Key: "c", Value: -2, Outcome: Unknown, Refusal: "a \"b\"\\\n"},
		},
		Calls: []Call{
			{Span: Span{7, 8}, Verb: Swap, Key: "r", Value: 9, Done: true, Outcome: OK},
			{Span: Span{9, 10}, Node: 1, Verb: Acquire, Key: "l", Value: 6, Outcome: OK},
		},
		Flushes: []Flush{{Span: Span{12, 13}, Node: 1, Outcome: OK, Epoch: 4}},
		Faults:  []Fault{{Span: Span{0, 11}, Nemesis: "calm"}, {Span: Span{11, 14}, Nemesis: "flush", Steps: []string{"a step"}}},
	}
	const want = `{:index 0, :time 1, :type :invoke, :process 0, :f :add, :value 7, :node "node1", :key "s", :epoch 2}
{:index 1, :time 2, :type :invoke, :process 1, :f :read, :value nil, :node "node1", :key "s"}
{:index 2, :time 3, :type :ok, :process 1, :f :read, :value #{5 7}, :node "node1", :key "s"}
{:index 3, :time 4, :type :ok, :process 0, :f :add, :value 7, :node "node1", :key "s", :epoch 2}
{:index 4, :time 5, :type :invoke, :process 0, :f :add, :value -2, :node "node1", :key "c"}
{:index 5, :time 6, :type :info, :process 0, :f :add, :value -2, :node "node1", :key "c", :error "a \"b\"\\\n"}
{:index 6, :time 7, :type :invoke, :process 1, :f :cas, :value [nil 9], :node "node1", :key "r"}
{:index 7, :time 8, :type :ok, :process 1, :f :cas, :value [nil 9], :node "node1", :key "r"}
{:index 8, :time 9, :type :invoke, :process 2, :f :acquire, :value 6, :node "node2", :key "l"}
{:index 9, :time 10, :type :fail, :process 2, :f :acquire, :value 6, :node "node2", :key "l"}
{:index 10, :time 11, :type :info, :process :nemesis, :f :start, :value "flush"}
{:index 11, :time 12, :type :invoke, :process 2, :f :flush, :value nil, :node "node2"}
{:index 12, :time 13, :type :ok, :process 2, :f :flush, :value 4, :node "node2"}
{:index 13, :time 14, :type :info, :process :nemesis, :f :stop, :value "flush"}
`
	var got strings.Builder
	if err := h.WriteEDN(&got); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}
