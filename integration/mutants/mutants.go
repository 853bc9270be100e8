package main

// mutant is one way to break the product, and the rig that must notice.
type mutant struct {
	name  string
	rig   rig
	edits []edit
}

// edit replaces text that occurs exactly once in a file.
type edit struct{ file, old, new string }

func simulated(name string, edits ...edit) mutant { return mutant{name, simulator{}, edits} }

var mutants = []mutant{
	simulated("rule 1: a restart keeps the origin",
		edit{"storage/db.go", "\tif !s.opts.durable() {\n\t\tdb.fs = new(vfs.Memory)\n\t}",
			"\tif !s.opts.durable() {\n\t\tdb.fs = new(vfs.Memory)\n\t} else {\n\t\tdb.origin = crdt.Origin(epoch<<8) + crdt.Origin(s.opts.Dir[len(s.opts.Dir)-1])\n\t}"}),
	simulated("rule 1: a forget keeps the origin",
		edit{"storage/store.go", "s.install(old, newDB(s, old.epoch))", "next := newDB(s, old.epoch)\nnext.origin = old.origin\ns.install(old, next)"}),
	simulated("rule 2: frames do not wait for their dependencies",
		edit{"crdt/frame.go", " && v.Covers(f.Deps)", ""}),
	simulated("rule 3: frames do not wait for a transfer",
		edit{"storage/apply.go", "case db.merge != nil:", "case false:"}),
	simulated("rule 4: a transfer is served during another",
		edit{"storage/snapshot.go", "if err == nil && s.merging {", "if false {"}),
	simulated("rule 5: a transfer's base is not checked",
		edit{"storage/import.go", "case !db.vector.Covers(t.Base):", "case false:"}),
	simulated("rule 5: a transfer's epoch is not checked",
		edit{"storage/import.go", "case t.Epoch != db.epoch:", "case false:"},
		edit{"internal/replication/receiver.go", "m.Epoch != r.db.Epoch() && m.Kind != Frames", "m.Epoch != r.db.Epoch() && m.Kind == Status"}),
	simulated("rule 5: the spool is not synced",
		edit{"storage/import.go", "return log.Sync(log.Written())", "return nil"}),
	simulated("rule 6: rows are written before the log is synced",
		edit{"storage/checkpoint.go", "db.syncTo(job.position)", "db.Flush()"}),
	simulated("rule 6: the log is synced only to where the checkpoint began",
		edit{"storage/checkpoint.go", "job.ahead = job.loose", "job.ahead = false"}),
	simulated("a checkpoint skips a key that changes ahead of it",
		edit{"storage/internal/cache/capture.go", "slot.Meta |= owed", "slot.Meta |= 0"}),
	simulated("a frame's epoch is not checked",
		edit{"storage/apply.go", "case f.Epoch != db.epoch:", "case false:"}),
	simulated("a new epoch is not synced",
		edit{"storage/store.go", "return fsys.SyncDir(dataDir(s.opts.Dir))", "return nil"}),
	simulated("a replayed flush deletes again",
		edit{"storage/store.go", "ok = epoch <= old.epoch", "ok = epoch < old.epoch || epoch == 0"}),
	simulated("a retried flush applies twice",
		edit{"raftfsm/apply.go", "s.Receipt(cmd.Request); ok {", "s.Receipt(cmd.Request); ok && false {"}),
	simulated("a reply precedes the log write",
		edit{"storage/session.go", "err := s.db.commit(s.seen)", "var err error"}),
	simulated("--fsync always does not sync",
		edit{"storage/session.go", "err = s.db.syncLog()", "err = nil"}),
	simulated("a log file's name is not synced",
		edit{"storage/internal/wal/log.go", "l.syncErr == nil && seg.Start >= l.namedUpTo", "false"}),
	simulated("the stored vector precedes its rows",
		edit{"storage/checkpoint.go", "state := db.stored\n", "state := job.state\n"}),
	simulated("a dirty key is evicted",
		edit{"storage/internal/cache/evict.go", "slot.Ref == 0 || changedAfter(slot, c.clean)", "slot.Ref == 0"}),
	simulated("a transfer brings deleted entries back",
		edit{"storage/merge.go", "; !m.old.Has(e.Dot) {", "; true {"}),
	simulated("a transfer carries no deletes",
		edit{"storage/merge.go", "case len(m.old) > 0:", "case false:"}),
	simulated("a write during a transfer does not depend on it",
		edit{"storage/commit.go", "seen.Join(db.merge.vector)", ""}),
	simulated("only a writer sends its frames",
		edit{"internal/replication/sender.go", "func(crdt.Dot) bool { return true }", "func(d crdt.Dot) bool { return d.Origin == s.db.Origin() }"}),
	simulated("a counter's DEL leaves no baseline",
		edit{"crdt/run.go", "c.mutate(adds, baselineMember(member), ", "c.mutate(0, baselineMember(member), "}),
	simulated("redis: a frame is sealed inside an atomic step",
		edit{"storage/write.go", "db.logEdit(e)", "db.logEdit(e)\ndb.endEdit()\ndb.sealFrame()"}),
	simulated("redis: the sweep does not wait for the members",
		edit{"storage/sweep.go", " && db.vector.Covers(h.Known)", ""}),
	simulated("redis: a baseline goes before all members have it",
		edit{"crdt/standing.go", "done = done && stable.Has(e.Dot)", "done = done && e.Dot.Seq > 0"}),
	simulated("redis: the sweep forgets a key that is not yet due",
		edit{"storage/sweep.go", "s.db.cache.Schedule(space, key.Position, due)", "_ = due"}),
	simulated("redis: a write does not remove an expired value",
		edit{"crdt/object.go", "o.Kind == None && (o.first != None || o.expiry != nil)", "o.first == None && o.expiry != nil"}),
	simulated("redis: the shorter life wins",
		edit{"crdt/standing.go", "deadline > l.deadline", "deadline < l.deadline"}),
	simulated("redis: a counter's remembered sum goes stale",
		edit{"crdt/index.go", "} else if known > 0 {", "} else if false {"}),
	simulated("SCAN skips evicted keys",
		edit{"storage/scan.go", "if !db.cache.Complete() {", "if false {"}),
	{"flush answers OK before members confirm", faults{"flush-cut"}, []edit{
		{"node/internal/cluster/flush.go", "!passedOver && c.awaitSwitch(ctx, m, epoch)", "!passedOver"},
	}},
}
