package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

const (
	readsPerWrite = 9
	mixedMembers  = 16 // that a collection starts with
)

// kind is one type of key in the mixed workload. In its commands, KEY, MEMBER, NUMBER and VALUE stand for what is drawn.
type kind struct {
	twentieths int // of the keys
	members    int
	write      string
	reads      []string
	sizes      []int // of values; each key has one of them
}

var (
	shortSizes = []int{16, 16, 64, 200}
	// Of a hundred strings, one has 16 KiB.
	stringSizes = slices.Concat(slices.Repeat([]int{32}, 60), slices.Repeat([]int{256}, 30), slices.Repeat([]int{2 << 10}, 9), []int{16 << 10})

	kinds = []kind{
		{twentieths: 10, members: 1, write: "SET KEY VALUE", reads: []string{"GET KEY"}, sizes: stringSizes},
		{twentieths: 4, members: mixedMembers, write: "HSET KEY MEMBER VALUE", reads: []string{"HGET KEY MEMBER", "HGETALL KEY"}, sizes: shortSizes},
		{twentieths: 2, members: mixedMembers, write: "ZADD KEY NUMBER MEMBER", reads: []string{"ZSCORE KEY MEMBER", "ZRANGE KEY 0 9"}},
		{twentieths: 2, members: mixedMembers, write: "LPUSH KEY VALUE", reads: []string{"LRANGE KEY 0 9"}, sizes: shortSizes},
		{twentieths: 1, members: mixedMembers, write: "SADD KEY MEMBER", reads: []string{"SISMEMBER KEY MEMBER", "SMEMBERS KEY"}},
		{twentieths: 1, members: 1, write: "INCR KEY", reads: []string{"GET KEY"}},
	}
)

// workload makes the commands of the mixed load. Every workload of so many keys makes the same ones.
type workload struct {
	random     *rand.Rand
	popularity zipf
	letters    string // that values are cut from
}

func newWorkload(keys int) *workload {
	w := &workload{random: rand.New(rand.NewPCG(1, 1)), popularity: newZipf(keys)}
	letters := make([]byte, 1<<20)
	for i := range letters {
		letters[i] = 'a' + byte(w.random.IntN(26))
	}
	w.letters = string(letters)
	return w
}

// kindOf deals the kinds out over each twenty ranks, so that each has its share of the popular keys.
func kindOf(rank int) kind {
	place := rank * 7 % 20
	for _, k := range kinds {
		if place < k.twentieths {
			return k
		}
		place -= k.twentieths
	}
	panic("the kinds have fewer than twenty twentieths")
}

// words fills in the arguments of a command for one member of a key.
func (w *workload) words(command string, rank, member int) []string {
	words := strings.Fields(command)
	for i, word := range words {
		switch word {
		case "KEY":
			words[i] = zipfKey(rank)
		case "MEMBER":
			words[i] = "member:" + strconv.Itoa(member)
		case "NUMBER":
			words[i] = strconv.Itoa(w.random.IntN(1_000_000))
		case "VALUE":
			sizes := kindOf(rank).sizes
			size := sizes[rank*37%101%len(sizes)] // 101 is prime, so the size does not follow from the kind's place
			words[i] = w.letters[w.random.IntN(len(w.letters)-size):][:size]
		}
	}
	return words
}

// creation returns the command that makes a key with all its members.
func (w *workload) creation(rank int) string {
	k := kindOf(rank)
	words := w.words(k.write, rank, 0)
	for member := 1; member < k.members; member++ {
		words = append(words, w.words(k.write, rank, member)[2:]...)
	}
	return strings.Join(words, " ")
}

// next draws a command. No read finds its key or its member missing.
func (w *workload) next() string {
	rank := w.popularity.draw(w.random)
	k := kindOf(rank)
	command := k.write
	if w.random.IntN(readsPerWrite+1) > 0 {
		command = k.reads[w.random.IntN(len(k.reads))]
	}
	return strings.Join(w.words(command, rank, w.random.IntN(k.members)), " ")
}

// create makes all the keys.
func (w *workload) create(ctx context.Context, s *server) error {
	const chunk = 200
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exchange, err := s.exchanger(ctx)
	var commands []byte
	for from := 0; from < len(w.popularity) && err == nil; from += chunk {
		n := min(chunk, len(w.popularity)-from)
		for i := range n {
			commands = appendRequest(commands, w.creation(from+i))
		}
		err = exchange(commands, make([]string, n)...)
		commands = commands[:0]
	}
	return err
}

// mixed is a load like an application's: some keys are far more popular than others, most commands
// are reads, and they come at their own rate, however slowly the server answers.
func (b *bench) mixed(ctx context.Context) error {
	keys, length := max(b.keys/10, 1), b.untilCheckpoint()
	title := fmt.Sprintf("%d commands a second on %d keys of mixed types", b.rate, keys)
	return b.againstValkey(ctx, title, func(s servers, note note) error {
		w := newWorkload(keys)
		if err := errors.Join(w.create(ctx, s[0]), s[0].awaitRest(ctx)); err != nil {
			return err
		}
		turn, busy := length.begin(ctx, s[0]), s[0].busy()
		load := openLoop{rate: b.rate, next: w.next, over: turn.over}
		timing, err := load.run(ctx, s[0].Options().Addr)
		if err != nil {
			return err
		}
		for _, percent := range []float64{50, 99, 99.9} {
			note(fmt.Sprintf("p%v ms", percent), timing.latencies.percentile(percent))
		}
		note("CPU µs a command", microsecondsEach(s[0].busy()-busy, len(timing.latencies)))
		note("the client's own delay, p99 ms", timing.delays.percentile(99))
		return nil
	})
}
