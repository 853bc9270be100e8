package client

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// BenchmarkCommands runs batches of 16 with no socket and no disk, for profiling. # is a random number.
func BenchmarkCommands(b *testing.B) {
	const names = 200_000
	for _, line := range []string{"SET key:# " + strings.Repeat("v", 64), "INCR key:#", "HSET h # v", "SADD s #", "ZADD z # #"} {
		b.Run(strings.Fields(line)[0], func(b *testing.B) {
			c, _ := connectWith(b, 1<<30)
			lines := make([]string, 16)
			for i := range lines {
				lines[i] = strings.ReplaceAll(line, "#", "100000000000")
			}
			batch := parse(b, lines...)
			for b.Loop() {
				for i := range batch.Len() {
					for _, arg := range batch.Command(i) {
						if last := len(arg) - 1; arg[last] <= '9' {
							for n, digit := rand.N(names), 0; digit < 6; n, digit = n/10, digit+1 {
								arg[last-digit] = '0' + byte(n%10)
							}
						}
					}
				}
				c.Run(batch, 0, false)
				c.out.Reset()
			}
		})
	}
}
