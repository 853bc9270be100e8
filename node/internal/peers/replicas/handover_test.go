package replicas

import "testing"

func TestAStoppingNodeAnswersForNoDataThatItMayLose(t *testing.T) {
	low, high := startPair(t)
	vouches := func(by, to *Replicas, stopping bool) bool {
		_, err := by.await(t.Context(), to.cluster.View().Self, awaitRequest{Handover: true, Stopping: stopping})
		return err == nil
	}
	high.departure.enter(stopping)
	low.departure.enter(handingOver)
	if vouches(high, low, false) {
		t.Error("a stopping node took the data of one that only forgets")
	}
	if !vouches(low, high, true) {
		t.Error("a node that only forgets turned a stopping one away")
	}

	low.departure.enter(staying)
	must(t, write(high))
	if high.Leave(briefly(t)) == nil {
		t.Fatal("the handover succeeded with no replication")
	}
	if vouches(high, low, true) {
		t.Error("a stopping node took data after its last handover")
	}
}
