package cluster

import "testing"

func TestAMemberWhoseRaftServerStoppedStartsAnother(t *testing.T) {
	t.Parallel()
	a := startCluster(t, 1)[0]
	a.life.mu.Lock()
	err := a.life.stopRaft()
	a.life.mu.Unlock()
	must(t, err)
	settle(t, a)
	_, err = a.flush(false)
	must(t, err)
	wantEpoch(t, 1, a)
}
