package oracle

import (
	"cmp"
	"slices"
)

// A string longer than longText takes writes to its parts in blocks of blockSize.
const (
	longText  = 4096
	blockSize = 1024
)

// patch is an APPEND or a SETRANGE of a long string. It lives and dies with the value that it changed.
type patch struct {
	write  int
	time   uint64
	seen   Writes
	text   string // the whole string, as its writer left it
	blocks []int  // the whole blocks that it changed
}

func newPatch(old string, offset int, part string, time uint64) *patch {
	p := &patch{time: time, text: overwrite(old, offset, part)}
	for block := range len(p.text) / blockSize {
		start, end := block*blockSize, (block+1)*blockSize
		if start < offset+len(part) && offset < end || start < len(old) && len(old) < end {
			p.blocks = append(p.blocks, block)
		}
	}
	return p
}

func overwrite(old string, offset int, part string) string {
	text := append([]byte(old), make([]byte, max(offset+len(part)-len(old), 0))...)
	copy(text[offset:], part)
	return string(text)
}

// unseen returns the patches that none of the others has seen.
func unseen(patches []*patch) []*patch {
	return slices.DeleteFunc(slices.Clone(patches), func(p *patch) bool {
		return slices.ContainsFunc(patches, func(other *patch) bool { return other.seen.Has(p.write) })
	})
}

func latestPatch(patches []*patch) *patch {
	return slices.MaxFunc(patches, func(a, b *patch) int { return cmp.Compare(a.time, b.time) })
}

// show makes a value's text what the patches in view leave. That is the latest writer's string,
// except for the blocks that only others have changed since it last had them.
func (f *fact) show(view Writes) {
	patches := slices.DeleteFunc(slices.Clone(f.patches), func(p *patch) bool { return !view.Has(p.write) })
	f.value, f.heads = f.unpatched, unseen(patches)
	if len(patches) == 0 {
		return
	}
	winner := latestPatch(f.heads)
	text := []byte(winner.text)
	for block := 0; block < len(text)/blockSize && len(f.heads) > 1; block++ {
		last := unseen(slices.DeleteFunc(slices.Clone(patches), func(p *patch) bool { return !slices.Contains(p.blocks, block) }))
		if len(last) > 0 && !slices.ContainsFunc(last, func(p *patch) bool { return p == winner || winner.seen.Has(p.write) }) {
			copy(text[block*blockSize:], latestPatch(last).text[block*blockSize:][:blockSize])
		}
	}
	f.value = string(text)
}

// patchable returns the string's value if it has one, and nothing concurrent stands beside it.
func (o object) patchable() *fact {
	own := slices.DeleteFunc(slices.Clone(o.facts), func(f *fact) bool { return f.verb == Expire || f.kind != String })
	if verb, _ := o.marks(); verb != "" || len(own) != 1 || own[0].verb != Set || len(own[0].heads) > 1 {
		return nil
	}
	return own[0]
}
