package command

import "github.com/sluicedb/sluice/crdt"

func parsePath(names [][]byte) (crdt.Path, error) {
	path, err := crdt.ParsePath(names)
	if err != nil {
		return path, badArgument(err.Error())
	}
	return path, nil
}

// parseAtPath reads the arguments "key [path ...] json".
func parseAtPath[T any](c *Client, args [][]byte, parse func(crdt.Path, []byte) (T, error)) (parsed T, err error) {
	names, text := args[1:len(args)-1], args[len(args)-1]
	if len(text) > slowBytes {
		if err := c.yield(); err != nil {
			return parsed, err
		}
	}
	path, err := crdt.ParsePath(names)
	if err == nil {
		parsed, err = parse(path, text)
	}
	if err != nil {
		return parsed, badArgument(err.Error())
	}
	return parsed, nil
}

func ujsonSet(c *Client, args [][]byte) error {
	document, err := parseAtPath(c, args, crdt.ParseDocument)
	if err != nil {
		return err
	}
	return c.add(crdt.UJSON, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.UJSONSet(k, change, document) })
}

func ujsonInsert(c *Client, args [][]byte) error {
	value, err := parseAtPath(c, args, crdt.ParsePrimitive)
	if err != nil {
		return err
	}
	return c.add(crdt.UJSON, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.UJSONInsert(k, change, value) })
}

func ujsonRemove(c *Client, args [][]byte) error {
	value, err := parseAtPath(c, args, crdt.ParsePrimitive)
	if err != nil {
		return err
	}
	return c.remove(crdt.UJSON, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.UJSONRemove(k, change, value) })
}

func ujsonClear(c *Client, args [][]byte) error {
	path, err := parsePath(args[1:])
	if err != nil {
		return err
	}
	return c.remove(crdt.UJSON, args[0], func(k *crdt.Key, change *crdt.Change) { crdt.UJSONClear(k, change, path) })
}

func ujsonGet(c *Client, args [][]byte) error {
	path, err := parsePath(args[1:])
	if err != nil {
		return err
	}
	return c.readMuch(crdt.UJSON, args[0], func(*crdt.Key) bool { return true }, func(k *crdt.Key) {
		var small [256]byte
		c.out.Bulk(crdt.UJSONGet(small[:0], k, path))
	})
}
