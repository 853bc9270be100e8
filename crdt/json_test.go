package crdt

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

// stored returns what UJSON GET gives after a SET of text.
func stored(t testing.TB, text string) (string, error) {
	doc, err := ParseDocument(Path{}, []byte(text))
	if err != nil {
		return "", err
	}
	r := newReplica(1, true)
	r.write(t, func(k *Key, c *Change) { UJSONSet(k, c, doc) })
	return string(UJSONGet(nil, r.key, Path{})), nil
}

func TestDocumentsFlatten(t *testing.T) {
	for text, want := range map[string]string{
		`[1,[2,[1]],[]]`:                    `[1,2]`,
		`[{"a":1},{"b":2,"a":3},"x"]`:       `["x",{"a":[1,3],"b":2}]`,
		`{"a":{},"b":[],"c":[[{}]]}`:        ``,
		`{"a":1,"a":2}`:                     `{"a":[1,2]}`,
		`[ 12345678901234567890.100e+400 ]`: `12345678901234567890.100e+400`,
		`["\u0061","a","\/<\u0001\"\n"]`:    `["/<\u0001\"\n","a"]`,
		`["\ud83d\ude00","😀","\\ud800"]`:    `["\\ud800","😀"]`,
		`{"\u0000":{"":"[{"},"\u0000a":-0}`: `{"\u0000":{"":"[{"},"\u0000a":-0}`,
	} {
		if got, err := stored(t, text); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestBadDocumentsAreRefused(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }
	if got, err := stored(t, nested(256)); got != "1" || err != nil {
		t.Errorf("256 deep: got %s, %v", got, err)
	}
	wide := `{"` + strings.Repeat("n", 1<<20) + `":[` + strings.Repeat("0,", 300) + `0]}`
	for text, want := range map[string]error{
		nested(257): errJSONDepth, "\"\xff\"": errJSONText, `"\ud800"`: errJSONSurrogate,
		`"\udc00\ud800"`: errJSONSurrogate, `{"\ud800x":1}`: errJSONSurrogate, wide: errJSONSize,
	} {
		if _, err := stored(t, text); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", text, err, want)
		}
	}
	for _, text := range []string{``, `{`, `[1,]`, `1 2`, `nul`, `'a'`, `"a`, `01`} {
		if _, err := stored(t, text); err == nil || !strings.HasPrefix(err.Error(), "invalid JSON") {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if _, err := ParsePrimitive(Path{}, []byte(" [1]")); !errors.Is(err, errNotPrimitive) {
		t.Errorf("an array as a primitive: got %v", err)
	}
}

func FuzzDocument(f *testing.F) {
	for _, text := range []string{`{"a":[1,{"b":"\u00e9\ud83d\ude00"}],"":null}`, `[[1.5e3,true],"\\"]`, `"\ud800`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		once, err := stored(t, text)
		if err != nil || once == "" {
			return
		}
		if !json.Valid([]byte(text)) || !json.Valid([]byte(once)) {
			t.Fatalf("%q was stored as %q", text, once)
		}
		if twice, err := stored(t, once); twice != once && !errors.Is(err, errJSONDepth) {
			t.Fatalf("%q came back as %q, %v", once, twice, err)
		}
	})
}
