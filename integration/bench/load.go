package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// load runs redis-benchmark, and returns requests a second and the 99th percentile in milliseconds.
func (s *server) load(ctx context.Context, args ...string) (rate, p99 float64, err error) {
	out, err := exec.CommandContext(ctx, "redis-benchmark", append([]string{"-h", "127.0.0.1", "-p", s.port, "--csv"}, args...)...).Output()
	if err != nil {
		return 0, 0, fmt.Errorf("redis-benchmark (Debian's redis-tools): %w\n%s", err, out)
	}
	rows, err := csv.NewReader(strings.NewReader(string(out))).ReadAll()
	if err != nil || len(rows) != 2 || len(rows[1]) < 7 {
		return 0, 0, fmt.Errorf("redis-benchmark printed %q", out)
	}
	rate, rateErr := strconv.ParseFloat(rows[1][1], 64)
	p99, err = strconv.ParseFloat(rows[1][6], 64)
	return rate, p99, errors.Join(rateErr, err)
}

// stint is a spell of the standard load.
type stint struct {
	figure   string
	command  string // the last arguments of redis-benchmark
	pipeline int
	keys     int
	length   *length // nil if -skip leaves it out
}

// run calls redis-benchmark again and again, since that can stop only after a number of requests.
// The p99 is the worst of the calls'.
func (st stint) run(ctx context.Context, s *server, note note) error {
	const longestCall = 3 * time.Second
	if st.length == nil {
		return nil
	}
	var sent progress
	var worst float64
	turn, busy := st.length.begin(ctx, s), s.busy()
	for n := 5000 * st.pipeline; ; {
		rate, p99, err := s.load(ctx, slices.Concat([]string{"-c", "50", "-d", "64", "-r", strconv.Itoa(st.keys),
			"-P", strconv.Itoa(st.pipeline), "-n", strconv.Itoa(n)}, strings.Fields(st.command))...)
		if err != nil {
			return err
		}
		sent.requests += n
		sent.elapsed += time.Duration(float64(n) / rate * float64(time.Second))
		worst = max(worst, p99)
		if over, err := turn.over(ctx, sent); err != nil {
			return err
		} else if over {
			break
		}
		n = max(int(rate*min(longestCall, turn.left(sent)).Seconds()), 5000*st.pipeline)
	}
	note(st.figure+rateSuffix, float64(sent.requests)/sent.elapsed.Seconds())
	note(st.figure+p99Suffix, worst)
	note(st.figure+cpuSuffix, microsecondsEach(s.busy()-busy, sent.requests))
	return nil
}

func microsecondsEach(total time.Duration, count int) float64 {
	return total.Seconds() * 1e6 / float64(count)
}

// stints is a contestant's run that consists of nothing else.
func stints(ctx context.Context, all ...stint) func(servers, note) error {
	return func(s servers, note note) (err error) {
		for i := 0; i < len(all) && err == nil; i++ {
			err = all[i].run(ctx, s[0], note)
		}
		return err
	}
}

// fill sets the keys that redis-benchmark reads, to 64 random bytes each.
func (s *server) fill(ctx context.Context, keys int) error { return s.fillBy(ctx, keys, 1) }

// fillBy is fill with so many keys in each command. That is faster, for when the filling is not what is measured.
func (s *server) fillBy(ctx context.Context, keys, each int) error {
	const chunk = 1000
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	exchange, err := s.exchanger(ctx)
	random, value, name := rand.NewChaCha8([32]byte{byte(keys)}), make([]byte, 64), "SET"
	if each > 1 {
		name = "MSET"
	}
	var commands []byte
	var replies []string
	for key := 0; key < keys && err == nil; key++ {
		if key%each == 0 {
			commands = fmt.Appendf(commands, "*%d\r\n$%d\r\n%s\r\n", 1+2*min(each, keys-key), len(name), name)
			replies = append(replies, "+OK")
		}
		_, _ = random.Read(value)
		commands = fmt.Appendf(commands, "$16\r\nkey:%012d\r\n$64\r\n%s\r\n", key, value)
		if done := key + 1; done == keys || done%each == 0 && done%chunk < each {
			err = exchange(commands, replies...)
			commands, replies = commands[:0], replies[:0]
		}
	}
	return err
}

// post makes a call of etcd's HTTP gateway.
func (s *server) post(ctx context.Context, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1:"+s.port+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, text)
	}
	return text, errors.Join(err, reply.Body.Close())
}

// medianTime returns the median milliseconds of some calls.
func medianTime(calls int, call func() error) (float64, error) {
	var times samples
	for range calls {
		began := time.Now()
		if err := call(); err != nil {
			return 0, err
		}
		times = append(times, milliseconds(began))
	}
	return times.median(), nil
}
