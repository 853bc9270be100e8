package differential

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

// Each server counts on with the other's sketch, while that is sparse and once it is dense.
func TestSketchesPassBothWays(t *testing.T) {
	t.Parallel()
	conns := []*harness.Conn{harness.Dial(t, startRedis(t), nil), startSluice(t, false).Dial()}
	next := 0
	for _, size := range []int{0, 1, 10, 100, 1000, 5000, 50_000, 10} {
		for i, from := range conns {
			add := command{"PFADD", "k"}
			for ; len(add) < 2+size; next++ {
				add = append(add, strconv.Itoa(next))
			}
			ask(from, add...)
			ask(conns[1-i], "SET", "copy", ask(from, "GET", "k").text)
			ask(conns[1-i], add...)
			want := ask(conns[0], "PFCOUNT", "k")
			for _, got := range []reply{ask(conns[1], "PFCOUNT", "k"), ask(conns[1-i], "PFCOUNT", "copy"), ask(conns[1-i], "PFCOUNT", "copy", "k")} {
				if want.failed() || !got.equal(want) {
					t.Fatalf("after %d elements the count is %v, and Redis's is %v", next, got, want)
				}
			}
			ask(conns[1-i], "RENAME", "copy", "k")
		}
	}
}

// The random commands cannot tell much here, since Redis's answer depends on a key's past; see grownEncoding.
func TestEncodingsOfNewKeys(t *testing.T) {
	t.Parallel()
	redis, sluice := harness.Dial(t, startRedis(t), nil), startSluice(t, false).Dial()
	for _, form := range []string{"SET k @", "HSET k @ v", "SADD k @", "ZADD k 1 @", "RPUSH k @", "XADD k * @ v"} {
		for _, shape := range []struct{ elements, padding int }{{1, 0}, {1, 43}, {1, 44}, {1, 63}, {1, 64}, {128, 1}, {129, 1}, {512, 0}, {513, 0}, {200, 60}} {
			pipeline := []command{{"DEL", "k"}}
			for i := range shape.elements {
				pipeline = append(pipeline, strings.Fields(strings.Replace(form, "@", strings.Repeat("x", shape.padding)+strconv.Itoa(i), 1)))
			}
			pipeline = append(pipeline, command{"OBJECT", "ENCODING", "k"})
			send(sluice, pipeline...)
			send(redis, pipeline...)
			var got, want reply
			for range pipeline {
				got, want = receive(sluice), receive(redis)
			}
			if !got.equal(want) {
				t.Errorf("%s with %+v: got %v, and Redis gives %v", form, shape, got, want)
			}
		}
	}
}
