package raftfsm

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func levelOneCluster() State {
	found := Founded("c", Member{ID: "a", Name: "a"}, 0).AtLevel(Level1)
	state, _ := State{}.Apply(1, Command{Found: &found})
	state, _ = state.Apply(2, Command{Join: &Join{Member: Member{ID: "b", Name: "b"}}})
	return state
}

func TestTheLevelRisesOnlyIfEveryMemberHasPledged(t *testing.T) {
	state, outcome := levelOneCluster().Apply(3, Command{Raise: &Raise{To: Level2, Pledged: []string{"a"}}})
	if outcome.Rejection != Changed || state.Level() != Level1 {
		t.Fatalf("without b's pledge: %+v at level %d", outcome, state.Level())
	}
	state, outcome = state.Apply(4, Command{Raise: &Raise{To: Level2, Pledged: []string{"a", "b"}}})
	if outcome.Rejection != "" || state.Level() != Level2 || state.Revision != 4 {
		t.Fatalf("with both: %+v at level %d, revision %d", outcome, state.Level(), state.Revision)
	}
	state, _ = state.Apply(5, Command{Raise: &Raise{To: Level1, Pledged: []string{"a", "b"}}})
	if state.Level() != Level2 {
		t.Error("the level fell")
	}
}

func TestARecoveryKeepsTheLevel(t *testing.T) {
	for _, level := range []Level{Level1, Level2} {
		state := levelOneCluster().AtLevel(level)
		if got := state.Recovered("d", state.Members[0], 0, Actor{}).Level(); got != level {
			t.Errorf("level %d became %d", level, got)
		}
	}
}

func TestNeedsFindsAFieldAtAnyDepth(t *testing.T) {
	type inner struct {
		Old string
		New []string `level:"2"`
	}
	type outer struct {
		Pointer *inner
		Slice   []inner
		Map     map[string]inner
	}
	set, unset := inner{New: []string{"x"}}, inner{Old: "x", New: []string{}}
	for want, values := range map[Level][]outer{
		Level1: {{}, {&unset, []inner{unset}, map[string]inner{"k": unset}}},
		Level2: {{Pointer: &set}, {Slice: []inner{unset, set}}, {Map: map[string]inner{"k": set}}},
	} {
		for _, value := range values {
			if encoded, _ := Encode(value); Needs(value) != want || Level(encoded[0]) != want {
				t.Errorf("%+v needs level %d and is marked %d, want %d", value, Needs(value), encoded[0], want)
			}
		}
	}
}

func TestWhatALaterReleaseWroteIsRefused(t *testing.T) {
	stored := func(body string) []byte {
		return append(binary.BigEndian.AppendUint32([]byte{byte(Level1)}, crc32.Checksum([]byte(body), castagnoli)), body...)
	}
	if _, err := Decode[Command](stored(`{"join":{"member":{"id":"a"}}}`)); err != nil {
		t.Fatal(err)
	}
	laterRise, _ := Encode(Command{Raise: &Raise{To: TopLevel + 1}})
	for name, data := range map[string][]byte{
		"an operation": stored(`{"teleport":{}}`), "a field": stored(`{"join":{"member":{"id":"a","zone":"z"}}}`), "a level": laterRise,
	} {
		if _, err := Decode[Command](data); !errors.Is(err, ErrNewer) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := Decode[State](stored(`{"tags":[{"dr":{"later":1}}]}`)); !errors.Is(err, ErrNewer) {
		t.Errorf("a field of the state: got %v", err)
	}
}

// The list in testdata is what release 0.1 reads, so it never changes. If this test
// fails for a new field, give that field a level tag.
func TestEveryFieldSinceLevel1DeclaresItsLevel(t *testing.T) {
	text, err := os.ReadFile("testdata/level1-fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	want, found := strings.Fields(string(text)), map[string]bool{}
	collectLevel1Fields(t, reflect.TypeFor[Command](), found)
	for name := range found {
		if !slices.Contains(want, name) {
			t.Errorf("%s is not a field of level 1, and declares no other", name)
		}
	}
	for _, name := range want {
		if !found[name] {
			t.Errorf("%s is gone, so what release 0.1 stored would be refused", name)
		}
	}
}

func collectLevel1Fields(t *testing.T, of reflect.Type, found map[string]bool) {
	t.Helper()
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		collectLevel1Fields(t, of.Elem(), found)
	case reflect.Struct:
		for field := range of.Fields() {
			jsonName, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			name := of.Name() + "." + jsonName
			tag, declared := field.Tag.Lookup("level")
			if !declared {
				found[name] = true
				collectLevel1Fields(t, field.Type, found)
				continue
			}
			if level, err := strconv.Atoi(tag); err != nil || level <= int(Level1) || level > int(TopLevel) {
				t.Errorf("%s declares the level %q", name, tag)
			}
			if options != "omitzero" && (options != "omitempty" || field.Type.Kind() == reflect.Struct) {
				t.Errorf("%s must be left out of the JSON while it is zero", name)
			}
		}
	default:
	}
}
