package redis

import (
	"slices"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

const (
	defaultSamples = 5   // as in Redis
	mostSamples    = 256 // each may be a read from disk
	keyOverhead    = 32  // about what the cache's table takes for one key
)

var memoryUsageRow = engine.Row{
	Name: "MEMORY USAGE", Form: "key [SAMPLES count]", Keys: engine.OneKey, Route: engine.ToKeys, Traits: reads | engine.Peeks, Run: memoryUsage,
	Summary: "Estimates the bytes that a key takes when all of it is in memory. Only a large key that is partly on disk is sampled, in up to 256 places.",
}

func memoryUsage(c *engine.Context, args [][]byte) error {
	samples := defaultSamples
	for option := range slices.Chunk(args[1:], 2) {
		if len(option) < 2 || !engine.Is(option[0], "SAMPLES") {
			return engine.ErrSyntax
		}
		count, ok := crdt.ParseInt(option[1])
		switch {
		case !ok:
			return engine.ErrNotInteger
		case count < 0:
			return engine.ErrSyntax
		}
		samples = either(count == 0, mostSamples, int(min(count, mostSamples)))
	}
	o, err := c.Open(args[0], engine.AnyKind)
	if err != nil {
		return err
	}
	if o.Kind == crdt.None {
		c.Out.Null()
	} else {
		c.Out.Int(int64(keyOverhead + len(args[0]) + o.Footprint(samples)))
	}
	return nil
}
