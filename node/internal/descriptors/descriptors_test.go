package descriptors

import "testing"

func TestThePortsLeaveStorageItsShare(t *testing.T) {
	for limit := 128; limit < 1<<21; limit += 1 + limit/50 {
		s := divide(limit)
		if ports := s.Cluster + s.HTTP + s.Refusals + s.Clients; limit-ports < s.Storage || s.Storage < 64 {
			t.Fatalf("%+v", s)
		}
	}
	if s := divide(16384); s.Clients < 10000 {
		t.Errorf("the limit that the manual advises does not fit the default --max-clients: %+v", s)
	}
}
