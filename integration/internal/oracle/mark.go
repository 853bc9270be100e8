package oracle

import "slices"

// mark is a SETBIT or a PFADD that has changed a string. It lives and dies with the value that it changed, and
// shows on any value that began with the same text.
type mark struct {
	write int
	verb  Verb
	place int // of the bit, or the register
	// level is the rank that the register was raised to. For a bit it is how many changes of it, one after
	// the other, have led here. The highest level of a place counts.
	level int
}

// A sketch is a header, and then runs of equal registers. Callers keep to few registers and low ranks.
const (
	sketchHeader = "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80"
	registers    = 16384
)

// readSketch returns the registers that are not zero, or false if the text is no sketch.
func readSketch(text string) (ranks map[int]int, ok bool) {
	if len(text) < len(sketchHeader) || text[:5] != sketchHeader[:5] {
		return nil, false
	}
	ranks, place := map[int]int{}, 0
	for i := len(sketchHeader); i < len(text); i++ {
		switch code := int(text[i]); {
		case code < 64:
			place += code + 1
		case code < 128 && i+1 == len(text):
			return nil, false
		case code < 128:
			i++
			place += (code-64)*256 + int(text[i]) + 1
		default:
			for range code%4 + 1 {
				ranks[place] = (code-128)/4 + 1
				place++
			}
		}
	}
	return ranks, place == registers
}

func writeSketch(ranks map[int]int) string {
	text := []byte(sketchHeader)
	for place := 0; place < registers; {
		rank, more := ranks[place], 0
		for place+more+1 < registers && ranks[place+more+1] == rank && (rank == 0 || more < 3) {
			more++
		}
		switch {
		case rank > 0:
			text = append(text, byte(128+(rank-1)*4+more))
		case more < 64:
			text = append(text, byte(more))
		default:
			text = append(text, byte(64+more/256), byte(more))
		}
		place += more + 1
	}
	return string(text)
}

func (f *fact) firstText() string {
	if f.patches != nil {
		return f.unpatched
	}
	return f.value
}

// marks returns the level of each place that has a mark which shows. Patches hide all, and bits hide registers.
func (o object) marks() (verb Verb, levels map[int]int) {
	latest, _ := o.slot("")
	if o.kind != String || len(latest.heads) > 0 {
		return "", nil
	}
	byVerb := map[Verb]map[int]int{SetBit: {}, PFAdd: {}}
	for _, f := range o.facts {
		for _, m := range f.marksInView {
			if f.firstText() == latest.value {
				byVerb[m.verb][m.place] = max(byVerb[m.verb][m.place], m.level)
			}
		}
	}
	for _, verb := range []Verb{SetBit, PFAdd} {
		if len(byVerb[verb]) > 0 {
			return verb, byVerb[verb]
		}
	}
	return "", nil
}

// markedRivals returns the lives of the values that have lost, and whose marks show.
func (o object) markedRivals() (lives []uint64) {
	latest, _ := o.slot("")
	verb, _ := o.marks()
	for _, f := range o.facts {
		shows := slices.ContainsFunc(f.marksInView, func(m *mark) bool { return m.verb == verb })
		if shows && f.number != latest.number && f.firstText() == latest.value {
			lives = append(lives, f.life)
		}
	}
	return lives
}

func marked(base string, verb Verb, levels map[int]int) string {
	if verb == PFAdd {
		ranks, _ := readSketch(base)
		for place, rank := range levels {
			ranks[place] = max(ranks[place], rank)
		}
		return writeSketch(ranks)
	}
	text := []byte(base)
	for place, changes := range levels {
		text = append(text, make([]byte, max(place/8+1-len(text), 0))...)
		text[place/8] ^= byte(changes%2) << (7 - place%8)
	}
	return string(text)
}

// markEffect says what a SetBit or a PFAdd does to a key that is a string, or is unset. rewrite is the effect of giving it a text.
func markEffect(c Command, o object, hidden func(*fact) bool, rewrite func(text string) effect) effect {
	text := o.text("")
	if o.kind == NoKind && c.Verb == PFAdd {
		text = writeSketch(nil)
	}
	latest, steps := o.slot("")
	verb, levels := o.marks()
	e := effect{undoes: hidden}
	if verb == c.Verb || verb == "" && o.kind == String && len(steps) == 0 && len(latest.heads) == 0 {
		e.patched = o.facts[slices.IndexFunc(o.facts, func(f *fact) bool { return f.verb == Set && f.kind == String && f.number == latest.number })]
	} else {
		e, levels = rewrite(text), nil
	}

	place := int(c.Number)
	e.mark = &mark{verb: c.Verb, place: place, level: levels[place]}
	if c.Verb == PFAdd {
		e.mark.level = int(c.Amount)
		if ranks, ok := readSketch(text); !ok || ranks[place] >= e.mark.level {
			return effect{undoes: nothing}
		}
		return e
	}
	inside := place/8 < len(text)
	if isSet := inside && text[place/8]>>(7-place%8)&1 == 1; isSet != (c.Value == "1") {
		e.mark.level++
	} else if inside {
		return effect{undoes: nothing}
	}
	return e
}
