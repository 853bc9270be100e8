package client

import "github.com/sluicedb/sluice/node/internal/engine"

// counters is the figures of INFO that CONFIG RESETSTAT sets to zero. That only
// moves a baseline, so the counters of /metrics and INFO's rates are not disturbed.
type counters struct {
	usage engine.Usage
	sample
	connections, rejected int64
	expired, evicted      int64
}

func (s *Service) counters(n Info) counters {
	return counters{usage: s.table.Usage(), sample: s.totals(), connections: s.connections.Load(), rejected: s.rejected.Load(),
		expired: n.Expired, evicted: n.Evicted}
}

// sinceReset returns what the commands have done since CONFIG RESETSTAT.
func (s *Service) sinceReset() engine.Usage {
	base := s.baseline.Load()
	return s.table.Usage().Since(base.usage)
}

func configResetStat(c *Client, args [][]byte) error {
	c.publish(args, false)
	c.service.baseline.Store(new(c.service.counters(nodeInfo(c))))
	c.service.meter.mu.Lock()
	defer c.service.meter.mu.Unlock()
	c.service.meter.peakHeap = 0
	return c.ctx.OK(nil)
}
