package crdt

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

// A UJSON key has one cell for each (path, primitive). Its member is
//
//	(childTag, name, 0, 0) for each name of the path, then valueTag and the primitive as JSON
//
// with a zero inside a name written as (0, 0xff). A subtree is then a range of
// members, in which values come before children, and children are in name order.
const (
	valueTag = 1
	childTag = 2
)

var uJSONSpec = typeSpec{
	name: "UJSON", items: everyCell, revive: reviveUJSON,
	valid: func(item Item) bool { return len(item.Payload) == 0 && isJSONMember(item.Member) },
}

var (
	errPathText  = errors.New("a path must be UTF-8 text")
	errPathDepth = errors.New("a path may have at most 256 names")
)

// Path is a place in a UJSON document. The zero Path is the root.
type Path struct{ prefix []byte }

// ParsePath checks and encodes a path.
func ParsePath(names [][]byte) (Path, error) {
	if len(names) > maxJSONDepth {
		return Path{}, errPathDepth
	}
	var p Path
	for _, name := range names {
		if !utf8.Valid(name) {
			return Path{}, errPathText
		}
		p.prefix = appendName(p.prefix, name)
	}
	return p, nil
}

// end returns the first member past the subtree at p.
func (p Path) end() []byte { return append(bytes.Clone(p.prefix), childTag+1) }

func appendName(dst, name []byte) []byte {
	dst = append(dst, childTag)
	for _, b := range name {
		dst = append(dst, b)
		if b == 0 {
			dst = append(dst, 0xff)
		}
	}
	return append(dst, 0, 0)
}

// UJSONSet replaces what this replica has seen at and under the document's path.
func UJSONSet(k *Key, c *Change, doc Document) {
	UJSONClear(k, c, doc.path)
	for _, member := range doc.members {
		c.mutate(adds, member, nil)
	}
}

// UJSONInsert adds a primitive. It takes a new dot even if the primitive is
// there, so that it wins over a concurrent remove.
func UJSONInsert(k *Key, c *Change, p Primitive) { c.set(k, p.member, nil) }

// UJSONRemove removes a primitive as far as this replica has seen it.
func UJSONRemove(k *Key, c *Change, p Primitive) { c.remove(k.cell(p.member)) }

// UJSONClear removes what this replica has seen at and under p.
func UJSONClear(k *Key, c *Change, p Path) {
	if len(p.prefix) == 0 {
		c.removeAll(k)
		return
	}
	c.removeRange(k, p.prefix, p.end())
}

// UJSONGet appends the subtree at p as JSON text, or nothing if it is empty.
func UJSONGet(dst []byte, k *Key, p Path) []byte {
	var members [][]byte
	k.ascend(p.prefix, func(c cell) bool {
		rest, inside := bytes.CutPrefix(c.member(), p.prefix)
		if inside {
			members = append(members, rest)
		}
		return inside
	})
	return appendSubtree(dst, members)
}

// appendSubtree prints sorted members that are relative to one path. It
// shortens them in place as it descends.
func appendSubtree(dst []byte, members [][]byte) []byte {
	values := 0
	for values < len(members) && len(members[values]) > 0 && members[values][0] == valueTag {
		values++
	}
	array := values > 0 && len(members) > 1
	if array {
		dst = append(dst, '[')
	}
	for i, member := range members[:values] {
		dst = append(dst, member[1:]...)
		if i+1 < len(members) {
			dst = append(dst, ',')
		}
	}
	if values < len(members) {
		dst = appendChildren(dst, members[values:])
	}
	if array {
		dst = append(dst, ']')
	}
	return dst
}

func appendChildren(dst []byte, members [][]byte) []byte {
	dst = append(dst, '{')
	for len(members) > 0 {
		end := bytes.Index(members[0], []byte{0, 0})
		if end < 1 {
			break // not a member that this package wrote
		}
		step, n := members[0][:end+2], 0
		for ; n < len(members) && bytes.HasPrefix(members[n], step); n++ {
			members[n] = members[n][len(step):]
		}
		dst = appendJSONString(dst, bytes.ReplaceAll(step[1:end], []byte{0, 0xff}, []byte{0}))
		dst = appendSubtree(append(dst, ':'), members[:n])
		members = members[n:]
		if len(members) > 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, '}')
}

func isJSONMember(member []byte) bool {
	// A document as deep as the limit can be stored at a path as deep as the limit.
	for depth := 0; depth < 2*maxJSONDepth && len(member) > 0 && member[0] == childTag; depth++ {
		escaped, rest, ended := bytes.Cut(member[1:], []byte{0, 0})
		name := bytes.ReplaceAll(escaped, []byte{0, 0xff}, []byte{0})
		if !ended || !utf8.Valid(name) || !bytes.HasPrefix(member, appendName(nil, name)) {
			return false
		}
		member = rest
	}
	p, err := ParsePrimitive(Path{}, member[min(1, len(member)):])
	return err == nil && bytes.Equal(p.member, member)
}
