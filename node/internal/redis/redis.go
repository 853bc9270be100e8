// Package redis is what the data commands mean: a row and a handler for each, Jylis's among them.
// A handler sees only an engine.Context, and never a connection. It may import engine, crdt,
// storage, node/admin and the packages under internal.
package redis

import "github.com/sluicedb/sluice/node/internal/engine"

// The traits that the rows here use.
const (
	reads    = engine.Reads
	writes   = engine.Writes
	adds     = engine.Writes | engine.Grows
	compound = engine.Compound
	forEach  = engine.Compound | engine.OnceForEach
)

// Groups returns the commands of Redis's own types.
func Groups() []engine.Group {
	return []engine.Group{stringGroup(), keyspaceGroup(), expiryGroup(), hashGroup(), setGroup(), zsetGroup(), listGroup(), streamGroup(),
		bitmapGroup(), sketchGroup(), fieldExpiryGroup(), zalgebraGroup(), geoGroup(), dumpGroup(), publishGroup(), usesGroup()}
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
