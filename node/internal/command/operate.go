package command

import "github.com/sluicedb/sluice/node/internal/server/resp"

// operate passes the operations on one subject to the node.
func operate(subject string) handler {
	return func(c *Client, args [][]byte) error {
		var body []byte
		if len(args) > 1 {
			body = args[1]
		}
		ctx, stop := c.await(0)
		defer stop()
		reply, err := c.node.Operate(ctx, c.caller(), subject, resp.Excerpt(args[0]), body)
		if err == nil {
			c.out.Bulk(reply)
		}
		return err
	}
}
