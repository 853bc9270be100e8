package redis

import (
	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/engine"
)

func parsePath(names [][]byte) (crdt.Path, error) {
	path, err := crdt.ParsePath(names)
	if err != nil {
		return path, engine.BadArgument(err.Error())
	}
	return path, nil
}

// parseAtPath reads the arguments "key [path ...] json".
func parseAtPath[T any](c *engine.Context, args [][]byte, parse func(crdt.Path, []byte) (T, error)) (parsed T, err error) {
	names, text := args[1:len(args)-1], args[len(args)-1]
	if len(text) > slowBytes {
		if err := c.Session.Yield(); err != nil {
			return parsed, err
		}
	}
	path, err := crdt.ParsePath(names)
	if err == nil {
		parsed, err = parse(path, text)
	}
	if err != nil {
		return parsed, engine.BadArgument(err.Error())
	}
	return parsed, nil
}

func ujsonSet(c *engine.Context, args [][]byte) error {
	document, err := parseAtPath(c, args, crdt.ParseDocument)
	if err != nil {
		return err
	}
	return addTo(c, crdt.UJSON, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.UJSONSet(k, change, document) })
}

func ujsonInsert(c *engine.Context, args [][]byte) error {
	value, err := parseAtPath(c, args, crdt.ParsePrimitive)
	if err != nil {
		return err
	}
	return addTo(c, crdt.UJSON, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.UJSONInsert(k, change, value) })
}

func ujsonRemove(c *engine.Context, args [][]byte) error {
	value, err := parseAtPath(c, args, crdt.ParsePrimitive)
	if err != nil {
		return err
	}
	return removeFrom(c, crdt.UJSON, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.UJSONRemove(k, change, value) })
}

func ujsonClear(c *engine.Context, args [][]byte) error {
	path, err := parsePath(args[1:])
	if err != nil {
		return err
	}
	return removeFrom(c, crdt.UJSON, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.UJSONClear(k, change, path) })
}

func ujsonGet(c *engine.Context, args [][]byte) error {
	path, err := parsePath(args[1:])
	if err != nil {
		return err
	}
	return readKey(c, crdt.UJSON, args[0], func(k *crdt.Key) {
		c.Out.Bulk(crdt.UJSONGet(c.Scratch[:0], k, path))
	})
}
