package crdt

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/sluicedb/sluice/internal/codec"
)

// UnknownCount is a Group's Read when that cannot be told.
const UnknownCount = -1

// Group is a consumer group of a stream. It lasts as its StreamView does.
type Group struct {
	Name []byte
	Last StreamID // that it has delivered; of concurrent values the greatest shows
	Read int64    // entries, as the stream counts those added

	stream StreamView
}

// NeverActive is the ActiveMs of a Consumer that has had no entry.
const NeverActive = -1

// Consumer is one reader of a Group.
type Consumer struct {
	Name     []byte
	SeenMs   int64 // when it last asked for entries
	ActiveMs int64 // when one last became pending with it, or NeverActive
}

// Pending is an entry that has been delivered, and not acknowledged.
type Pending struct {
	ID          StreamID
	DeliveredMs int64 // of concurrent deliveries the latest shows
	Deliveries  int64
	Consumer    []byte
}

// groupMember returns the start of all members of a part that have some names.
func groupMember(part byte, names ...[]byte) []byte {
	member := streamMember(part)
	for _, name := range names {
		member = appendName(member, name)
	}
	return member
}

// allUnder returns the cells whose members go on from a prefix with a name or an id.
func (s StreamView) allUnder(prefix []byte) section {
	end := bytes.Clone(prefix)
	end[len(end)-1]++
	return s.section(prefix, end)
}

// lastName returns the name with which a member ends, after a prefix.
func lastName(c cell, prefix []byte) []byte {
	escaped := bytes.TrimSuffix(bytes.TrimPrefix(c.member()[len(prefix):], []byte{childTag}), []byte{0, 0})
	return bytes.ReplaceAll(escaped, []byte{0, 0xff}, []byte{0})
}

// lastID returns the id with which a member ends.
func lastID(c cell) StreamID {
	member := c.member()
	r := codec.NewReader(member[max(len(member)-streamIDSize, 0):])
	return readStreamID(&r)
}

func (s StreamView) groupIn(name []byte, c cell) Group {
	r := codec.NewReader(greatest(c))
	return Group{Name: name, Last: readStreamID(&r), Read: int64(r.Uint64()), stream: s}
}

// Group finds one by its name.
func (s StreamView) Group(name []byte) (Group, bool) {
	found := s.cell(groupMember(groupPart, name))
	return s.groupIn(name, found), found != nil
}

// Groups returns them all, by name.
func (s StreamView) Groups() (groups []Group) {
	prefix := groupMember(groupPart)
	s.allUnder(prefix).walk(false, func(c cell) bool {
		groups = append(groups, s.groupIn(lastName(c, prefix), c))
		return true
	})
	return groups
}

// Create writes a group that is not there, and makes an unset key a stream.
func (g Group) Create(c *Change) {
	g.keepStream(c)
	g.removeParts(c) // a delivery that was concurrent with the end of an earlier one may have left some
	g.save(c)
}

// Destroy removes the group, with its consumers and its pending entries.
func (g Group) Destroy(c *Change) {
	g.keepStream(c)
	g.removeParts(c)
	c.remove(g.stream.cell(groupMember(groupPart, g.Name)))
}

// keepStream sees to it that the stream exists, whatever else it holds.
func (g Group) keepStream(c *Change) { g.stream.SetHistory(c, g.stream.History()) }

func (g Group) removeParts(c *Change) {
	for part := byte(consumerPart); part <= ownedPart; part++ {
		c.removeSection(g.stream.allUnder(groupMember(part, g.Name)))
	}
}

// Save writes Last and Read.
func (g Group) Save(c *Change) {
	g.stream.o.begin(c)
	g.save(c)
}

func (g Group) save(c *Change) {
	g.stream.write(c, groupMember(groupPart, g.Name), binary.BigEndian.AppendUint64(g.Last.append(nil), uint64(g.Read)))
}

// Stream returns the one that the group belongs to.
func (g Group) Stream() StreamView { return g.stream }

// Consumers returns them all, by name.
func (g Group) Consumers() (consumers []Consumer) {
	prefix := groupMember(consumerPart, g.Name)
	g.stream.allUnder(prefix).walk(false, func(c cell) bool {
		consumers = append(consumers, readConsumer(lastName(c, prefix), c))
		return true
	})
	return consumers
}

// readConsumer takes a payload without a second time for that of a consumer that has never been active.
func readConsumer(name []byte, c cell) Consumer {
	r := codec.NewReader(greatest(c))
	who := Consumer{name, int64(r.Uint64()), NeverActive}
	if r.More() {
		who.ActiveMs = int64(r.Uint64())
	}
	return who
}

// Consumer finds one by its name.
func (g Group) Consumer(name []byte) (Consumer, bool) {
	found := g.stream.cell(groupMember(consumerPart, g.Name, name))
	return readConsumer(name, found), found != nil
}

// SaveConsumer writes a consumer's times, and adds it if it is new.
func (g Group) SaveConsumer(c *Change, who Consumer) {
	g.stream.o.begin(c)
	times := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(who.SeenMs)), uint64(who.ActiveMs))
	g.stream.write(c, groupMember(consumerPart, g.Name, who.Name), times)
}

// RemoveConsumer also drops the entries that are pending with it, and returns how many they were.
func (g Group) RemoveConsumer(c *Change, name []byte) (dropped int) {
	owned := g.OwnedBy(name)
	for p := range owned.From(StreamID{}) {
		c.remove(g.stream.cell(g.pendingMember(p.ID)))
		dropped++
	}
	c.removeSection(g.stream.allUnder(owned.prefix))
	c.remove(g.stream.cell(groupMember(consumerPart, g.Name, name)))
	return dropped
}

func (g Group) pendingMember(id StreamID) []byte { return id.append(groupMember(pendingPart, g.Name)) }

func readPending(id StreamID, payload []byte) Pending {
	r := codec.NewReader(payload)
	return Pending{id, int64(r.Uint64()), int64(r.Uvarint()), r.Rest()}
}

// Pending finds one by its id.
func (g Group) Pending(id StreamID) (Pending, bool) {
	found := g.stream.cell(g.pendingMember(id))
	return readPending(id, greatest(found)), found != nil
}

// Deliver makes an entry pending, in place of what was pending under its id.
func (g Group) Deliver(c *Change, p Pending) {
	g.endPending(c, p.ID)
	c.scratch = binary.AppendUvarint(binary.BigEndian.AppendUint64(c.scratch[:0], uint64(p.DeliveredMs)), uint64(p.Deliveries))
	c.add(g.pendingMember(p.ID), c.scratch, p.Consumer)
	c.mutate(adds, p.ID.append(groupMember(ownedPart, g.Name, p.Consumer)), nil)
}

// Acknowledge reports whether the id was pending.
func (g Group) Acknowledge(c *Change, id StreamID) bool {
	pending := g.endPending(c, id)
	if pending {
		g.stream.o.begin(c)
	}
	return pending
}

func (g Group) endPending(c *Change, id StreamID) bool {
	found := g.stream.cell(g.pendingMember(id))
	for e := range found.entries {
		c.remove(g.stream.cell(id.append(groupMember(ownedPart, g.Name, readPending(id, e.Payload).Consumer))))
	}
	c.remove(found)
	return found != nil
}

// PendingList is the pending entries of a group, or of one of its consumers, by id.
type PendingList struct {
	group    Group
	prefix   []byte
	consumer []byte
	ofOne    bool
}

// AllPending returns those of the whole group.
func (g Group) AllPending() PendingList {
	return PendingList{group: g, prefix: groupMember(pendingPart, g.Name)}
}

// OwnedBy returns those of one consumer.
func (g Group) OwnedBy(consumer []byte) PendingList {
	return PendingList{g, groupMember(ownedPart, g.Name, consumer), consumer, true}
}

// Len counts an entry for each of the consumers that it went to at once.
func (l PendingList) Len() int { return l.group.stream.allUnder(l.prefix).n }

// Ends returns the first and the last id of a list that is not empty.
func (l PendingList) Ends() (first, last StreamID) {
	all := l.group.stream.allUnder(l.prefix)
	return lastID(all.at(0)), lastID(all.at(all.n - 1))
}

// From yields those with ids from one on.
func (l PendingList) From(id StreamID) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		rest := l.group.stream.section(id.append(bytes.Clone(l.prefix)), justAfter(LastStreamID.append(bytes.Clone(l.prefix))))
		rest.walk(false, func(c cell) bool {
			if !l.ofOne {
				return yield(readPending(lastID(c), greatest(c)))
			}
			p, found := l.group.Pending(lastID(c))
			return !found || !bytes.Equal(p.Consumer, l.consumer) || yield(p)
		})
	}
}
