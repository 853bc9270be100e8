package engine

// noteUses tells storage which keys a call uses. A script's keys count when its commands use them.
func (c *Context) noteUses(call Call) {
	cmd := call.cmd
	if !cmd.Has(Reads|Writes) || cmd.Has(Peeks|RunsScript) || c.NoTouch && cmd.Name != "TOUCH" {
		return
	}
	for name := range cmd.Keys.among(call.args) {
		c.Session.NoteUse(c.Key(cmd.keyType, name))
	}
}

// makeWay evicts keys if a call that is no atomic step needs their room.
func (c *Context) makeWay(call Call) error {
	if !call.cmd.Has(Grows) || !c.Session.TracksUses() {
		return nil
	}
	size := 0
	for _, arg := range call.args {
		size += len(arg)
	}
	return c.Session.MakeWay(size)
}
