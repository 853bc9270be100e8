package crdt

import (
	"errors"
	"strconv"
)

// The ways in which a string or a field cannot be counted up.
var (
	ErrNotInteger = errors.New("value is not an integer or out of range")
	ErrNotFloat   = errors.New("value is not a valid float")
	ErrNotFinite  = errors.New("increment would produce NaN or Infinity")
)

var (
	stringSpec = kindSpec{name: "string", merged: mergedString}
	hashSpec   = kindSpec{name: "hash", merged: mergedField}
)

func mergedString(o *Object, _ slot, v value) value {
	v.deadline, v.text = o.Deadline, o.Text()
	return v
}

// mergedField keeps the time at which the field was added, which gives a small hash its order.
func mergedField(o *Object, s slot, v value) value {
	v.born, v.text = o.born(s), s.text()
	v.time = max(v.time, v.born)
	return v
}

// number returns the latest value plus the runs, or false if that value is not a number.
func (s slot) number() (number, bool) {
	if s.values == nil {
		return s.runs.sum, true
	}
	base, ok := parseNumber(s.latest().text)
	return base.plus(s.runs.sum), ok
}

// text returns what clients see of a slot. If the value is not a number, increments that
// other nodes made at the same time are ignored.
func (s slot) text() []byte {
	if s.runs.count > 0 {
		if n, ok := s.number(); ok {
			return n.text()
		}
	}
	return s.latest().text
}

// Text returns a string's value, which is empty if there is none.
func (o *Object) Text() []byte {
	if o.Kind == String && o.key.isLoneValue() {
		return readValue(o.key.lonePayload()).text
	}
	if l, _ := o.overlay(); o.Kind == String && l.own.tag == ranksTag {
		return l.sketchText()
	}
	if o.layered(String) {
		return o.TextRange(0, o.TextLen())
	}
	return o.find(String, nil).text()
}

// layered reports whether the key is a string on which pieces or marks show, and that is the kind in question.
func (o *Object) layered(kind Kind) bool {
	if o.extents == nil && !o.marked || kind != String || o.Kind != String {
		return false
	}
	_, inPieces := o.extent()
	_, marked := o.overlay()
	return inPieces || marked
}

// Set makes the key a string, whatever it was. A deadline of zero means none.
func (o *Object) Set(c *Change, text []byte, deadline int64) {
	if !o.setLone(c, text, deadline) {
		o.setAny(c, text, deadline)
	}
}

func (o *Object) setAny(c *Change, text []byte, deadline int64) {
	s := o.find(String, nil)
	if o.Kind != String {
		c.clear(&o.view, String)
	} else {
		o.begin(c)
		c.remove(o.expiry)
		c.removeLayers(&o.view)
	}
	o.write(c, s, value{deadline: deadline, text: text}, false)
}

// Rewrite is Set that keeps the key's expiry, so that one set meanwhile on another node counts too.
func (o *Object) Rewrite(c *Change, text []byte) {
	s := o.find(String, nil)
	if s.values == nil {
		o.Set(c, text, o.Deadline)
		return
	}
	o.begin(c)
	if l, _ := o.overlay(); len(l.others) > 0 { // the deadline may be a rival's, which goes
		c.remove(o.expiry)
	}
	c.removeLayers(&o.view)
	o.write(c, s, value{deadline: o.Deadline, text: text}, true)
}

// Field returns the value of a hash's field.
func (o *Object) Field(name []byte) ([]byte, bool) {
	s := o.find(Hash, name)
	return s.text(), s.present()
}

// SetField reports whether the field is new. It takes away the field's expiry.
func (o *Object) SetField(c *Change, name, text []byte) bool {
	return o.SetFieldUntil(c, name, text, 0)
}

// IncrBy adds to a string, or with Hash to the named field, and returns the result.
func (o *Object) IncrBy(c *Change, kind Kind, name []byte, n int64) (int64, error) {
	if kind == String {
		if sum, ok := o.incrLone(c, n); ok {
			return sum, nil
		}
	}
	return o.incrAny(c, kind, name, n)
}

func (o *Object) incrAny(c *Change, kind Kind, name []byte, n int64) (int64, error) {
	if o.layered(kind) {
		return o.incrLayered(c, n)
	}
	s := o.find(kind, name)
	old, ok := s.runs.sum.int64()
	if s.values != nil || !ok {
		old, ok = s.integer()
	}
	if !ok {
		return 0, ErrNotInteger
	}
	sum := fromInt64(old).plus(fromInt64(n))
	if !sum.fitsInt64() {
		return 0, ErrOverflow
	}
	o.count(c, s, number{whole: fromInt64(n)})
	return sum.clampInt64(), nil
}

// incrLayered is for a string that bit operations have made a number of. The sum becomes its value.
func (o *Object) incrLayered(c *Change, n int64) (int64, error) {
	old, ok := ParseInt(o.TextRange(0, min(o.TextLen(), LongText)))
	if !ok {
		return 0, ErrNotInteger
	}
	sum := fromInt64(old).plus(fromInt64(n))
	if !sum.fitsInt64() {
		return 0, ErrOverflow
	}
	o.Rewrite(c, strconv.AppendInt(nil, sum.clampInt64(), 10))
	return sum.clampInt64(), nil
}

// integer is ParseInt of the slot's text, without printing it where that can be spared.
func (s slot) integer() (int64, bool) {
	if base, ok := ParseInt(s.latest().text); ok && s.runs.sum.rest == nil {
		return number{whole: fromInt64(base)}.plus(s.runs.sum).int64()
	}
	return ParseInt(s.text())
}

// IncrByFloat is IncrBy for INCRBYFLOAT and HINCRBYFLOAT.
func (o *Object) IncrByFloat(c *Change, kind Kind, name []byte, f LongDouble) ([]byte, error) {
	s, text := o.find(kind, name), []byte("0")
	layered := o.layered(kind)
	if layered {
		text = o.Text()
	} else if s.present() {
		text = s.text()
	}
	old, ok := ParseLongDouble(text)
	if !ok {
		return nil, ErrNotFloat
	}
	text, ok = old.sumText(f)
	if !ok {
		return nil, ErrNotFinite
	}
	if layered {
		o.Rewrite(c, text)
		return text, nil
	}
	before, _ := s.number()
	after, _ := parseNumber(text)
	o.count(c, s, after.minus(before))
	return text, nil
}
