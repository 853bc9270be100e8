package command

import (
	"bytes"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/node/internal/server/resp"
	"github.com/sluicedb/sluice/storage"
)

// warm prepares the keys of the commands from next on, for as long as they start with the
// same word, and returns the index of the first that it left. It changes nothing but speed.
func (c *Client) warm(batch *resp.Batch, next int, cmd *spec, word []byte, keyAt int) int {
	var names [storage.WarmBatch][]byte
	n, oneKey := 0, true
	for ; n < len(names) && next+n < batch.Len(); n++ {
		words := batch.Command(next + n)
		if len(words) <= keyAt || !bytes.Equal(words[0], word) {
			break
		}
		names[n] = words[keyAt]
		oneKey = oneKey && len(words) > keyAt+1 && bytes.Equal(names[n], names[0])
	}
	if n > 1 && oneKey {
		c.warmElements(batch, next, next+n, cmd, keyAt)
	} else if n > 1 {
		c.session.Warm(crdt.NewSpace(c.db, cmd.keyType), names[:n])
	}
	return next + n
}

// warmElements guesses that each command names an element of the one key that they share.
func (c *Client) warmElements(batch *resp.Batch, from, to int, cmd *spec, keyAt int) {
	var names [storage.WarmBatch][]byte
	var scores [storage.WarmBatch]float64
	scored := 0
	for i := range to - from {
		args := batch.Command(from + i)[keyAt+1:]
		if names[i] = args[0]; cmd.name == "ZADD" && len(args) == 2 {
			scores[scored], _ = double(args[0])
			names[i], scored = args[1], scored+1
		}
	}
	c.session.WarmElements(c.key(cmd.keyType, batch.Command(from)[keyAt]), names[:to-from], scores[:scored])
}
