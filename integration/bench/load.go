package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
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
	least    time.Duration
	// cycle makes it go on until Sluice has just finished a checkpoint, so that it bears the whole cost of one.
	cycle bool
}

// run calls redis-benchmark again and again, since that can stop only after a number of requests.
// The p99 is the worst of the calls'.
func (st stint) run(ctx context.Context, s *server, note note) error {
	var requests, seconds, worst float64
	st.cycle = st.cycle && s.info(ctx, "goroutines") > 0 // only Sluice has any
	for n, finished, done := 5000*st.pipeline, s.info(ctx, "checkpoints"), false; !done; {
		rate, p99, err := s.load(ctx, slices.Concat([]string{"-c", "50", "-d", "64", "-r", strconv.Itoa(st.keys),
			"-P", strconv.Itoa(st.pipeline), "-n", strconv.Itoa(n)}, strings.Fields(st.command))...)
		if err != nil {
			return err
		}
		requests, seconds, worst = requests+float64(n), seconds+float64(n)/rate, max(worst, p99)
		before := finished
		finished, n = s.info(ctx, "checkpoints"), int(rate*min(3, st.least.Seconds()))
		done = seconds >= st.least.Seconds() && (!st.cycle || finished > before)
	}
	note(st.figure+", a second", requests/seconds)
	note(st.figure+", p99 ms", worst)
	return nil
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
func (s *server) fill(ctx context.Context, keys int) error {
	const chunk, ok = 1000, "+OK\r\n"
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Options().Addr)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	random, value := rand.NewChaCha8([32]byte{byte(keys)}), make([]byte, 64)
	var commands []byte
	for from := 0; from < keys; from += chunk {
		n := min(chunk, keys-from)
		for i := range n {
			_, _ = random.Read(value)
			commands = fmt.Appendf(commands, "*3\r\n$3\r\nSET\r\n$16\r\nkey:%012d\r\n$64\r\n%s\r\n", from+i, value)
		}
		replies := make([]byte, n*len(ok))
		_, writeErr := conn.Write(commands)
		_, readErr := io.ReadFull(conn, replies)
		if err := errors.Join(writeErr, readErr); err != nil || string(replies) != strings.Repeat(ok, n) {
			return errors.Join(fmt.Errorf("filling: %.100q", strings.ReplaceAll(string(replies), ok, "")), err)
		}
		commands = commands[:0]
	}
	return nil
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
