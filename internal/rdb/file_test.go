package rdb

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// transcript is the Sink that renders the parts of a value, without their times of use.
type transcript []string

func (t *transcript) add(format string, args ...any) error {
	*t = append(*t, strings.ReplaceAll(fmt.Sprintf(format, args...), strings.Repeat("ab", 50), "LONG"))
	return nil
}

func (t *transcript) Element(e Element) error {
	text := string(e.Text)
	if len(e.Value) > 0 {
		text += "=" + string(e.Value)
	}
	if e.Score != 0 {
		text += fmt.Sprint(":", e.Score)
	}
	if e.Deadline != 0 {
		text += fmt.Sprint("@", e.Deadline)
	}
	return t.add("%s", text)
}

func (t *transcript) Entry(id StreamID, words [][]byte) error { return t.add("%v%s", id, words) }
func (t *transcript) History(h History) error                 { return t.add("last%v", h.Last) }
func (t *transcript) Group(g Group) error                     { return t.add("%s%v", g.Name, g.Last) }

func (t *transcript) Consumer(group []byte, c Consumer) error {
	for _, p := range c.Pending {
		_ = t.add("%s/%s%vx%d", group, c.Name, p.ID, p.Deliveries)
	}
	return nil
}

// render reads a file through the smallest buffer, so that every part of it meets a buffer's end.
func render(file []byte) (map[string]string, error) {
	all := map[string]string{}
	r, err := NewReader(bufio.NewReaderSize(bytes.NewReader(file), 16))
	for err == nil {
		var record Record
		var parts transcript
		record, err = r.Next()
		if err == nil && record.Kind != "" {
			err = r.Value(&parts)
			if record.Kind == Hash || record.Kind == Set {
				slices.Sort(parts)
			}
			all[fmt.Sprintf("%d %s", record.DB, record.Name)] = fmt.Sprint(record.Kind, " ", record.Deadline, " ", parts)
		} else if record.Library != nil {
			all["library"], _, _ = strings.Cut(string(record.Library), "\n")
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, err
}

// realFiles returns those that testdata/make.sh has made.
func realFiles(t testing.TB) map[string][]byte {
	files := map[string][]byte{}
	for _, server := range []string{"redis-6", "redis-7.0", "redis-7.4", "valkey-9.1"} {
		file, err := os.ReadFile(filepath.Join("testdata", server+".rdb"))
		if err != nil {
			t.Fatal(err)
		}
		files[server] = file
	}
	return files
}

func TestTheFilesOfRealServers(t *testing.T) {
	for server, file := range realFiles(t) {
		want := map[string]string{
			"0 string": "string 0 [text]", "0 number": "string 0 [-70000]", "0 long": "string 4000000000000 [LONG]",
			"0 list":     "list 0 [0 12 13 -1 127 128 -4096 4096 -32768 32768 -8388608 8388608 -2147483648 2147483648 -9223372036854775808  LONG]",
			"0 integers": "set 0 [-2 1 70000]", "0 set": "set 0 [a]", "0 wide-set": "set 0 [LONG]",
			"0 zset": "zset 0 [low:-Inf middle:1.5 high:3]", "0 wide-zset": "zset 0 [LONG:1e-300]",
			"0 hash": "hash 0 [a=1 b=two]", "0 wide-hash": "hash 0 [a=LONG]",
			"0 stream": "stream 0 [{1 5}[a 1] {3 0}[b 3 c 4] last{3 0} workers{2 1} workers/ann{1 5}x1 workers/bob{2 1}x7]",
			"3 fields": "hash 0 [a=1 b=2]", "3 wide-fields": "hash 0 [a=LONG b=2 c=3]",
		}
		if server != "redis-6" {
			want["library"] = "#!lua name=lib"
		}
		if server >= "redis-7.4" {
			want["3 fields"], want["3 wide-fields"] = "hash 0 [a=1@4000000000001 b=2]", "hash 0 [a=LONG@4000000000002 b=2 c=3@4000000000009]"
		}
		if got, err := render(file); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: %v\n got %q\nwant %q", server, err, got, want)
		}
	}
}

func TestEveryCutAndEveryChangedByteIsNoticed(t *testing.T) {
	for server, file := range realFiles(t) {
		for i := range file {
			if _, err := render(file[:i]); !errors.Is(err, ErrCut) {
				t.Fatalf("%s, cut at %d: %v", server, i, err)
			}
			changed := bytes.Clone(file)
			changed[i] ^= 0x10
			if _, err := render(changed); err == nil {
				t.Fatalf("%s: a change of byte %d went unnoticed", server, i)
			}
		}
	}
}

// fileOf makes a file with one key named k, and no checksum.
func fileOf(encoding byte, value string) []byte {
	return fmt.Appendf(nil, "REDIS0012%s\x01k%s\xff\x00\x00\x00\x00\x00\x00\x00\x00", []byte{encoding}, value)
}

// These are encodings that no server of today writes, and all of them still load.
func TestOldAndRareEncodings(t *testing.T) {
	for want, file := range map[string][]byte{
		"hash 0 [a=xy b=z]":     fileOf(typeHashZipmap, "\x0e\x02\x01a\x02\x01xy?\x01b\x01\x00z\xff"),
		"list 0 [a 5]":          fileOf(typeListZiplist, "\x10\x10\x00\x00\x00\x0d\x00\x00\x00\x02\x00\x00\x01a\x03\xf6\xff"),
		"list 0 [a b]":          fileOf(typeList, "\x02\x01a\x01b"),
		"list 0 [plain]":        fileOf(typeQuicklist2, "\x01\x01\x05plain"),
		"zset 0 [a:2.5 b:+Inf]": fileOf(typeZSetOfTexts, "\x02\x01a\x032.5\x01b\xfe"),
		"hash 0 [a=1@9 b=2]":    fileOf(typeExpiringHashEarly, "\x02\x09\x01a\x011\x00\x01b\x012"),
		"module 0 []":           fileOf(typeModule, "\x81moduleid\x02\x07\x04doubled.\x03four\x05\x02ab\x00"),
	} {
		if got, err := render(file); err != nil || got["0 k"] != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestALengthThatLiesTakesNoMemory(t *testing.T) {
	const most, huge = "\x80\x03\xff\xff\xff", "\x81\x7f\xff\xff\xff\xff\xff\xff\xff"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for encoding, kind := range kindOfType {
		for _, value := range []string{most, huge, "\x01" + most, "\xc3\x02" + most + "\x00a", "\xc3" + huge + most, "\x00\x00\x00\x00\x01\x00\x00\x00" + huge} {
			if _, err := render(fileOf(byte(encoding), value)[:12+len(value)]); kind != "" && err == nil {
				t.Errorf("type %d with %q was read", encoding, value)
			}
		}
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 8<<20 {
		t.Errorf("reading took %d bytes", used)
	}
}

func TestTheKeyAfterOneThatIsTooLargeIsRead(t *testing.T) {
	var file bytes.Buffer
	w := NewWriter(&file, Common)
	for _, size := range []int{MaxText + 1, 1} {
		w.Key(0, []byte("k"), 0)
		w.String(make([]byte, size))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	r, _ := NewReader(bufio.NewReader(&file))
	for _, want := range []error{ErrTooLarge, nil} {
		if _, err := r.Next(); err != nil || !errors.Is(r.Value(Discard{}), want) {
			t.Fatalf("%v, or the value did not give %v", err, want)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}

func FuzzFiles(f *testing.F) {
	for _, file := range realFiles(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		got, err := render(file)
		r, again := NewReader(bufio.NewReader(bytes.NewReader(file)))
		for again == nil {
			_, again = r.Next()
		}
		if (err == nil) != errors.Is(again, io.EOF) && !errors.Is(err, ErrTooLarge) {
			t.Fatalf("reading gave %q and %v, but skipping gave %v", got, err, again)
		}
	})
}

// FuzzPayloads puts the right checksum on each input, so that the values are reached. It also
// writes the input as the text of each kind of part, and wants it back.
func FuzzPayloads(f *testing.F) {
	for _, file := range realFiles(f) {
		r, _ := NewReader(bufio.NewReader(bytes.NewReader(file)))
		for record, err := r.Next(); err == nil; record, err = r.Next() {
			if start := r.Offset(); record.Kind != "" && r.Value(Discard{}) == nil {
				f.Add(append([]byte{r.encoding}, file[start:r.Offset()]...), r.d.version == versionValkey9)
			}
		}
	}
	f.Add(make([]byte, 16378), true) // see fillsBackLength
	f.Add(make([]byte, 16378), false)
	f.Fuzz(func(t *testing.T, body []byte, valkey bool) {
		format, version := Redis74, versionRedis74
		if valkey {
			format, version = Valkey9, versionValkey9
		}
		if payload, err := OpenPayload(seal(bytes.Clone(body), version)); err == nil {
			_ = payload.Read(new(transcript))
		}

		var want, got transcript
		field, id, words := Element{Text: body, Value: body, Deadline: 77}, StreamID{1, uint64(len(body))}, [][]byte{body, body}
		_ = errors.Join(want.Element(field), want.Entry(id, words), want.History(History{Last: id}))
		for _, write := range []func(*Writer){
			func(w *Writer) { w.Collection(Hash, 1, 77, slices.Values([]Element{field})) },
			func(w *Writer) { w.Stream(maps.All(map[StreamID][][]byte{id: words}), History{Last: id}, 0) },
		} {
			dump, dumpErr := Dump(format, MaxText, write)
			payload, openErr := OpenPayload(dump)
			if err := errors.Join(dumpErr, openErr, payload.Read(&got)); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
