package client

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/node/internal/server/resp"
)

const benchmarkNames = 200_000

// load is a batch of 16 commands of one form, in which # is a random number.
type load struct{ *resp.Batch }

func newLoad(b *testing.B, form string) load {
	return load{parse(b, slices.Repeat([]string{strings.ReplaceAll(form, "#", "100000000000")}, 16)...)}
}

// runOn draws new numbers, and runs the batch.
func (l load) runOn(c *Client) {
	for i := range l.Len() {
		for _, arg := range l.Command(i) {
			if last := len(arg) - 1; last >= 6 && arg[last] <= '9' {
				for n, digit := rand.N(benchmarkNames), 0; digit < 6; n, digit = n/10, digit+1 {
					arg[last-digit] = '0' + byte(n%10)
				}
			}
		}
	}
	c.Run(l.Batch, 0, false)
	c.out.Reset()
}

// BenchmarkCommands runs batches with no socket and no disk, for profiling.
func BenchmarkCommands(b *testing.B) {
	value := strings.Repeat("v", 64)
	for _, form := range []string{"SET key:# " + value, "INCR key:#", "HSET h # " + value, "SADD s #", "ZADD z # #", "LPUSH l " + value, "XADD x * f " + value} {
		b.Run(strings.Fields(form)[0], func(b *testing.B) {
			c, _ := connectWith(b, 4<<30)
			batch := newLoad(b, form)
			for b.Loop() {
				batch.runOn(c)
			}
		})
	}
}

// BenchmarkParallelReads has a client for each processor. With -cpu 1,2,4 it shows how reads scale.
func BenchmarkParallelReads(b *testing.B) {
	for _, forms := range [][2]string{{"SET key:# value", "GET key:#"}, {"HSET h # value", "HGET h #"}} {
		c, node := connectWith(b, 1<<30)
		for fill, n := newLoad(b, forms[0]), 0; n < benchmarkNames/4; n++ {
			fill.runOn(c)
		}
		b.Run(strings.Fields(forms[1])[0], func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				reader, batch := c.service.Connect(b.Context(), stillConn{}), newLoad(b, forms[1])
				reader.Attach(node)
				for pb.Next() {
					batch.runOn(reader)
				}
			})
		})
	}
}
