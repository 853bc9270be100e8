package cluster

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/sluicedb/sluice/integration/faults/internal/history"
)

// clockSamples is how often a node is asked for its time. The quickest answer says the most.
const clockSamples = 10

// ClockError returns a bound on how far any node's clock is from this machine's, either way.
func (c *Cluster) ClockError(ctx context.Context) (time.Duration, error) {
	var worst time.Duration
	for _, n := range history.All() {
		bound, err := c.clockErrorOf(ctx, n)
		if err != nil {
			return 0, fmt.Errorf("cannot read the clock of %v: %w", n, err)
		}
		worst = max(worst, bound)
	}
	return worst, nil
}

func (c *Cluster) clockErrorOf(ctx context.Context, n history.Node) (time.Duration, error) {
	client := c.Client(n, 30*time.Second)
	defer func() { _ = client.Close() }()
	bound := time.Duration(math.MaxInt64)
	for range clockSamples {
		asked := time.Now()
		told, err := client.Time(ctx).Result()
		if err != nil {
			return 0, err
		}
		// The node read its clock at some moment between the question and the answer.
		bound = min(bound, max(told.Sub(asked).Abs(), time.Since(told).Abs()))
	}
	return bound, nil
}
