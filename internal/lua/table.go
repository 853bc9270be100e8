package lua

import "slices"

// scanned is the most fields that a table searches one by one. Most tables never need an index.
const scanned = 8

// Table is a Lua table. Its methods are raw: they use no metatable, and count no memory. See Machine.Set.
type Table struct {
	// Meta is the metatable, or nil.
	Meta *Table
	// Frozen keeps scripts from changing the table.
	Frozen bool

	array   []Value // of the keys from 1 on; the last is never nil
	fields  []field // in the order in which they came; a removed one keeps its place, so that a traversal can go on
	removed int
	byText  map[string]int32 // places in fields; both are nil while those are few
	byValue map[Value]int32
	mark    uint32 // see census
}

type field struct{ key, value Value }

// Len is Lua's # operator.
func (t *Table) Len() int { return len(t.array) }

// arrayIndex returns the place that a key would have in the array, or a negative number.
func arrayIndex(key Value) int {
	if i := int(key.Float()); key.kind == NumberKind && float64(i) == key.Float() && i > 0 {
		return i - 1
	}
	return -1
}

// Get returns nil for a key that is unset.
func (t *Table) Get(key Value) Value {
	if i := arrayIndex(key); uint(i) < uint(len(t.array)) {
		return t.array[i]
	}
	if i := t.find(key); i >= 0 {
		return t.fields[i].value
	}
	return Nil
}

// Field is Get for a string.
func (t *Table) Field(name string) Value {
	if i := t.findText(name); i >= 0 {
		return t.fields[i].value
	}
	return Nil
}

// At is Get for a whole number.
func (t *Table) At(n int) Value {
	if uint(n-1) < uint(len(t.array)) {
		return t.array[n-1]
	}
	return t.Get(Int(n))
}

func (t *Table) findText(name string) int {
	if t.byText != nil {
		return int(t.byText[name]) - 1
	}
	for i := range t.fields {
		if key := &t.fields[i].key; key.kind == StringKind && key.Text() == name {
			return i
		}
	}
	return -1
}

func (t *Table) find(key Value) int {
	switch {
	case key.kind == StringKind:
		return t.findText(key.Text())
	case t.byValue != nil:
		return int(t.byValue[unsigned(key)]) - 1
	}
	return slices.IndexFunc(t.fields, func(f field) bool { return f.key.Same(key) })
}

// unsigned makes the two zeros one key.
func unsigned(key Value) Value {
	if key.kind == NumberKind && key.Float() == 0 {
		return Number(0)
	}
	return key
}

// Put stores a value under a key that is neither nil nor NaN, and returns about the bytes by which the table grew.
func (t *Table) Put(key, value Value) (grown int) {
	switch i := arrayIndex(key); {
	case uint(i) < uint(len(t.array)):
		t.array[i] = value
		t.trim()
	case i == len(t.array) && !value.IsNil():
		t.Append(value)
		return valueBytes
	default:
		return t.putField(key, value)
	}
	return 0
}

// SetField is Put for a string.
func (t *Table) SetField(name string, value Value) { t.putField(String(name), value) }

// Append stores a value, which is not nil, after the last of the array.
func (t *Table) Append(value Value) {
	for ; !value.IsNil(); value = t.takeField(len(t.array) + 1) {
		t.array = append(t.array, value)
	}
}

// takeField removes and returns the field of a number, which then belongs in the array.
func (t *Table) takeField(n int) (value Value) {
	if len(t.fields) == t.removed {
		return Nil
	}
	if i := t.find(Int(n)); i >= 0 {
		value = t.fields[i].value
		t.putField(Int(n), Nil)
	}
	return value
}

// setArray gives a new table its first values, of which any may be nil.
func (t *Table) setArray(values []Value) {
	t.array = slices.Clone(values)
	for n := 1; n <= len(values) && len(t.fields) > 0; n++ {
		t.takeField(n)
	}
	t.trim()
	t.Append(t.takeField(len(t.array) + 1))
}

func (t *Table) trim() {
	for len(t.array) > 0 && t.array[len(t.array)-1].IsNil() {
		t.array = t.array[:len(t.array)-1]
	}
}

func (t *Table) putField(key, value Value) (grown int) {
	if i := t.find(key); i >= 0 {
		f := &t.fields[i]
		if f.value.IsNil() && !value.IsNil() {
			t.removed--
		} else if value.IsNil() && !f.value.IsNil() {
			t.removed++
		}
		f.value = value
		return 0
	}
	if value.IsNil() {
		return 0
	}
	if t.removed > len(t.fields)/2 {
		t.fields = slices.DeleteFunc(t.fields, func(f field) bool { return f.value.IsNil() })
		t.removed, t.byText, t.byValue = 0, nil, nil
	}
	t.fields = append(t.fields, field{key, value})
	t.index()
	return fieldBytes
}

// index follows the adding of a field.
func (t *Table) index() {
	from := len(t.fields) - 1
	if t.byText == nil {
		if len(t.fields) <= scanned {
			return
		}
		t.byText, t.byValue, from = map[string]int32{}, map[Value]int32{}, 0
	}
	for i := from; i < len(t.fields); i++ {
		if key := t.fields[i].key; key.kind == StringKind {
			t.byText[key.Text()] = int32(i + 1)
		} else {
			t.byValue[unsigned(key)] = int32(i + 1)
		}
	}
}

// Next is Lua's next. It returns a nil key after the last. skipped counts the removed entries
// that it passed, and is negative if the table never had the key.
func (t *Table) Next(after Value) (key, value Value, skipped int) {
	inArray, inFields := len(t.array), 0
	if i := arrayIndex(after); after.IsNil() || uint(i) < uint(len(t.array)) {
		inArray = i + 1
	} else if place := t.find(after); place >= 0 {
		inFields = place + 1
	} else if uint(i) >= uint(cap(t.array)) { // a lower one was the array's last, and has been removed
		return Nil, Nil, -1
	}
	for ; inArray < len(t.array); inArray, skipped = inArray+1, skipped+1 {
		if !t.array[inArray].IsNil() {
			return Int(inArray + 1), t.array[inArray], skipped
		}
	}
	for _, f := range t.fields[inFields:] {
		if !f.value.IsNil() {
			return f.key, f.value, skipped
		}
		skipped++
	}
	return Nil, Nil, skipped
}

// All yields each key with its value.
func (t *Table) All(yield func(key, value Value) bool) {
	for i := 0; i < len(t.array); i++ { //nolint:intrange // yield may shorten it
		if !t.array[i].IsNil() && !yield(Int(i+1), t.array[i]) {
			return
		}
	}
	for _, f := range t.fields {
		if !f.value.IsNil() && !yield(f.key, f.value) {
			return
		}
	}
}

// Freeze keeps scripts from changing t, its metatable, and the tables that it holds.
func (t *Table) Freeze() {
	if t == nil || t.Frozen {
		return
	}
	t.Frozen = true
	t.Meta.Freeze()
	for _, value := range t.All {
		value.Table().Freeze()
	}
}
