package command

// Held returns the bytes of memory that the client's replies and its MULTI queue take.
func (c *Client) Held() int {
	if c.multi == nil || c.multi.spoilt {
		return c.out.Held()
	}
	return c.out.Held() + c.multi.bytes
}
