package resp

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// feed gives input to p in reads of at most step bytes.
func feed(p *Parser, input string, step int) (commands [][]string, err error) {
	var b Batch
	for input != "" {
		n := copy(p.Space(), input[:min(step, len(input))])
		p.Received(n)
		input = input[n:]
		for more := true; more; more = b.Len() > 0 {
			err := p.Parse(&b, 3)
			for i := range b.Len() {
				var words []string
				for _, arg := range b.Command(i) {
					words = append(words, string(arg))
				}
				commands = append(commands, words)
			}
			if err != nil {
				return commands, err
			}
		}
	}
	return commands, nil
}

func encode(words ...string) string {
	var w Writer
	w.Array(len(words))
	for _, word := range words {
		w.BulkString(word)
	}
	return string(w.Bytes())
}

var smallLimits = Limits{Args: 4, ArgBytes: 10, CommandBytes: 16, InlineBytes: 40}

var parserCases = []struct {
	input string
	want  [][]string
	err   string
}{
	{input: encode("a", "", "x\r\n\x00"), want: [][]string{{"a", "", "x\r\n\x00"}}},
	{input: "*0\r\n*-1\r\n\r\n  \nPING\n" + encode("b"), want: [][]string{{"PING"}, {"b"}}},
	{input: "a\nb\nc\nd\ne", want: [][]string{{"a"}, {"b"}, {"c"}, {"d"}}},
	{input: `a "b c" 'd\'\n' "\x41\n\"\xZ" ""` + "\r\n", want: [][]string{{"a", "b c", `d'\n`, "A\n\"xZ", ""}}},
	{input: "pre\"fix x\"\tz\n", want: [][]string{{"prefix x", "z"}}},
	{input: "SET k HTTP/1.1\n", want: [][]string{{"SET", "k", "HTTP/1.1"}}},
	{input: "ok\na \"b\n", want: [][]string{{"ok"}}, err: "unbalanced quotes"},
	{input: "'a'b\n", err: "unbalanced quotes"},
	{input: "*x\r\n", err: "invalid multibulk length"},
	{input: "*\r\n", err: "invalid multibulk length"},
	{input: "*1\rx", err: "invalid multibulk length"},
	{input: "*99999999999999999999", err: "invalid multibulk length"},
	{input: "*5\r\n", err: "at most 4 arguments"},
	{input: "*1\r\n:1\r\n", err: "expected '$', got ':'"},
	{input: "*1\r\n$-1\r\n", err: "invalid bulk length"},
	{input: "*1\r\n$01\r\n", err: "invalid bulk length"},
	{input: "*1\r\n$11\r\n", err: "an argument may have at most 10 bytes"},
	{input: "*2\r\n$10\r\n0123456789\r\n$7\r\n", err: "a command may have at most 16 bytes"},
	{input: "*1\r\n$1\r\nabc", err: "expected CRLF"},
	{input: strings.Repeat("a", 40) + "\r\n", want: [][]string{{strings.Repeat("a", 40)}}},
	{input: strings.Repeat("a", 41), err: "too big inline request"},
	{input: "GET / HTTP/1.1\r\nFLUSHALL\r\n", err: ErrHTTP.Error()},
	{input: "post /\r\n", err: ErrHTTP.Error()},
	{input: "Host: x\r\n", err: ErrHTTP.Error()},
	{input: "\x16\x03\x01", err: "does not use TLS"},
}

func TestParse(t *testing.T) {
	for _, c := range parserCases {
		for _, step := range []int{1, 2, 7, 1 << 10} {
			got, err := feed(NewParser(smallLimits), c.input, step)
			if !reflect.DeepEqual(got, c.want) || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
				t.Errorf("%q in steps of %d: got %q, %v; want %q, %q", c.input, step, got, err, c.want, c.err)
			}
		}
	}
}

func TestMemoryFollowsBytesReceived(t *testing.T) {
	p := NewParser(DefaultLimits())
	if _, err := feed(p, "*1000000\r\n$67108864\r\nabc", 5); err != nil {
		t.Fatal(err)
	}
	if room := len(p.Space()); room > firstBuffer || cap(p.spans) > 0 {
		t.Errorf("declared lengths took %d bytes and %d spans", room, cap(p.spans))
	}
}

func TestLargeCommandIsReleased(t *testing.T) {
	words := append(make([]string, 3*keptArgs), strings.Repeat("v", 3<<20))
	p := NewParser(DefaultLimits())
	got, err := feed(p, encode("first")+encode(words...)+encode("last"), 1<<20)
	if err != nil || !reflect.DeepEqual(got, [][]string{{"first"}, words, {"last"}}) {
		t.Fatalf("got %d commands, %v", len(got), err)
	}
	if room := len(p.Space()); room > keptBuffer || cap(p.spans) > keptArgs {
		t.Errorf("kept %d bytes and %d spans", room, cap(p.spans))
	}
}

func TestParseDoesNotAllocate(t *testing.T) {
	input := strings.Repeat(encode("GCOUNT", "INC", "key", "1")+"ECHO \"a\\tb\"\r\n", 8)
	p := NewParser(DefaultLimits())
	var b Batch
	allocs := testing.AllocsPerRun(100, func() {
		p.Received(copy(p.Space(), input))
		if err := p.Parse(&b, 100); err != nil || b.Len() != 16 {
			t.Fatalf("got %d commands, %v", b.Len(), err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations a batch", allocs)
	}
}

// FuzzParse checks that how input is split changes nothing, and that what was
// parsed survives being written and parsed again.
func FuzzParse(f *testing.F) {
	for i, c := range parserCases {
		f.Add(c.input, uint8(i))
	}
	f.Fuzz(func(t *testing.T, input string, step uint8) {
		whole, wholeErr := feed(NewParser(smallLimits), input, len(input))
		split, splitErr := feed(NewParser(smallLimits), input, int(step)+1)
		if !reflect.DeepEqual(whole, split) || !errors.Is(wholeErr, splitErr) {
			t.Fatalf("whole: %q, %v; split: %q, %v", whole, wholeErr, split, splitErr)
		}
		for _, words := range whole {
			again, err := feed(NewParser(DefaultLimits()), encode(words...), int(step)+1)
			if err != nil || !reflect.DeepEqual(again, [][]string{words}) {
				t.Fatalf("%q came back as %q, %v", words, again, err)
			}
		}
	})
}
