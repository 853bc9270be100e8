package history

import (
	"bytes"
	"reflect"
	"testing"
)

func TestFileRoundTrip(t *testing.T) {
	want := &History{
		Loaded:  9,
		Ops:     []Op{{Span: Span{1, 2}, Node: 3, Kind: ReadSet, Key: "s", Members: []int64{4, 5}, Outcome: OK}, {Outcome: Unknown}},
		Flushes: []Flush{{Span: Span{3, 4}, Forced: true, Outcome: OK, Epoch: 1, Confirmed: []Node{0, 2}}},
		Syncs:   []Span{{5, 6}},
	}
	var file bytes.Buffer
	if err := want.Write(&file); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(bytes.NewReader(file.Bytes())); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v; want %+v", got, err, want)
	}
	if _, err := Read(bytes.NewReader(file.Bytes()[:file.Len()-4])); err == nil {
		t.Error("a cut-off file was accepted")
	}
}
