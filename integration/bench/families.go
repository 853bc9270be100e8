package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// drawn is a command whose numbers are drawn afresh for each call. redis-benchmark pads its own with zeros, which an offset may not have.
type drawn struct {
	name  string
	lines int // of its reply
	draw  func(n int) string
}

func (b *bench) families(ctx context.Context) (err error) {
	place := func(n int) string {
		return fmt.Sprintf("%d.%03d %d.%03d", n%10, n/10%1000, 40+n/10_000%10, n*7919%1000)
	}
	plain := func(name string, lines int, format string) drawn {
		return drawn{name, lines, func(n int) string { return name + " " + fmt.Sprintf(format, n) }}
	}
	for _, family := range [][]drawn{
		{{"SETBIT", 1, func(n int) string { return fmt.Sprintf("SETBIT bits %d 1", n*61) }}, {"GETBIT", 1, func(n int) string { return fmt.Sprintf("GETBIT bits %d", n*61) }},
			plain("BITFIELD", 2, "counts INCRBY u16 #%d 1")},
		{plain("PFADD", 1, "visitors %d"), {"PFCOUNT", 1, func(int) string { return "PFCOUNT visitors" }}},
		{plain("HSETEX", 1, "sessions EX 9999 FIELDS 1 f%d v"), plain("HTTL", 2, "sessions FIELDS 1 f%d")},
		{{"GEOADD", 1, func(n int) string { return fmt.Sprintf("GEOADD places %s p%d", place(n), n) }},
			{"GEOSEARCH", 3, func(n int) string { return "GEOSEARCH places FROMLONLAT " + place(n) + " BYRADIUS 50 km COUNT 1 ANY" }}},
		{{"ZADD", 1, func(n int) string { return fmt.Sprintf("ZADD z%d %d m%d", n%1000, n, n/1000%20) }},
			{"ZUNIONSTORE", 1, func(n int) string { return fmt.Sprintf("ZUNIONSTORE u%d 2 z%d z%d", n%1000, n%1000, n/1000%1000) }},
			{"SORT", 1, func(n int) string { return fmt.Sprintf("SORT z%d ALPHA STORE s%[1]d", n%1000) }}},
	} {
		err = errors.Join(err, b.againstValkey(ctx, family[0].name+" and its kin", func(s servers, note note) (err error) {
			for i := 0; i < len(family) && err == nil; i++ {
				err = b.drive(ctx, s[0], family[i], note)
			}
			return err
		}))
	}
	return err
}

// drive has all the clients send pipelines of one command for a brief spell.
func (b *bench) drive(ctx context.Context, s *server, command drawn, note note) error {
	const pipeline = 16
	replies := make([]string, pipeline*command.lines)
	rate, err := together(ctx, clients, b.briefly, func(ctx context.Context) (func() (int, error), error) {
		exchange, err := s.exchanger(ctx)
		var commands []byte
		return func() (int, error) {
			commands = commands[:0]
			for range pipeline {
				commands = appendRequest(commands, command.draw(rand.IntN(b.keys)))
			}
			return pipeline, exchange(commands, replies...)
		}, err
	})
	note(command.name+", a second", rate)
	return err
}

// appendRequest encodes a command as client libraries do.
func appendRequest(dst []byte, line string) []byte {
	dst = append(strconv.AppendInt(append(dst, '*'), int64(strings.Count(line, " ")+1), 10), "\r\n"...)
	for word := range strings.SplitSeq(line, " ") {
		dst = append(strconv.AppendInt(append(dst, '$'), int64(len(word)), 10), "\r\n"...)
		dst = append(append(dst, word...), "\r\n"...)
	}
	return dst
}
