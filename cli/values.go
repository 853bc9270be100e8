package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// value reads and prints one field of a node's settings. Flags, variables and
// file keys all come through it as text, so they accept the same forms.
type value interface {
	set(text string) error
	String() string
}

// field is a value of any type, given how to parse and print it.
type field[T any] struct {
	target *T
	parse  func(string) (T, error)
	format func(T) string
}

func (f field[T]) String() string { return f.format(*f.target) }

func (f field[T]) set(text string) (err error) {
	*f.target, err = f.parse(strings.TrimSpace(text))
	return err
}

func text(target *string) value {
	return field[string]{target, func(s string) (string, error) { return s, nil }, func(s string) string { return s }}
}

func list(target *[]string) value {
	parse := func(s string) ([]string, error) {
		return strings.FieldsFunc(s, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }), nil
	}
	return field[[]string]{target, parse, func(items []string) string { return strings.Join(items, ",") }}
}

// choice sets target to what the given word stands for.
func choice[T comparable](target *T, words []string, meanings []T) value {
	parse := func(s string) (T, error) {
		if i := slices.Index(words, strings.ToLower(s)); i >= 0 {
			return meanings[i], nil
		}
		return *target, fmt.Errorf("must be one of %s", strings.Join(words, ", "))
	}
	return field[T]{target, parse, func(meaning T) string { return words[slices.Index(meanings, meaning)] }}
}

func logLevel(target *string) value {
	levels := []string{"error", "warn", "info", "debug"}
	return choice(target, levels, levels)
}

// toggle is a flag that takes no value on the command line.
type toggle struct{ value }

func onOff(target *bool) value {
	return toggle{choice(target,
		[]string{"true", "false", "yes", "no", "on", "off", "1", "0"},
		[]bool{true, false, true, false, true, false, true, false})}
}

func number(target *int, least, most int) value {
	parse := func(s string) (int, error) {
		n, err := strconv.Atoi(s)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return n, nil
	}
	return field[int]{target, parse, strconv.Itoa}
}

func size(target *int64) value {
	return field[int64]{target, parseSize, func(n int64) string {
		if n == 0 {
			return ""
		}
		return strings.NewReplacer(".0", "", " ", "").Replace(humanize.IBytes(uint64(n)))
	}}
}

func parseSize(s string) (int64, error) {
	n, err := humanize.ParseBytes(s)
	if err != nil || n > math.MaxInt64 || strings.Contains(s, ",") { // the library reads 1,5GB as 15GB
		return 0, errors.New("must be a size such as 256MiB or 1.5GB")
	}
	return int64(n), nil
}

func duration(target *time.Duration) value {
	return field[time.Duration]{target, parseDuration, time.Duration.String}
}

// parseDuration takes a bare number as seconds, as Jylis does.
func parseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if _, numberErr := strconv.ParseFloat(s, 64); numberErr == nil {
		d, err = time.ParseDuration(s + "s")
	}
	if err != nil || d < 0 {
		return 0, errors.New("must be seconds or a duration, such as 0.5, 500ms or 2m")
	}
	return d, nil
}

// parseRetention reads a time after which data is removed. It takes days, and it refuses
// a bare number other than 0, since someone who means 30 days must not get 30 seconds.
func parseRetention(s string) (time.Duration, error) {
	const day, longest = 24 * time.Hour, 36500
	d, err := time.ParseDuration(s)
	if number, inDays := strings.CutSuffix(s, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		d = time.Duration(days) * day
	}
	if err != nil || d < 0 || d > longest*day {
		return 0, errors.New("must be 0, or a time with its unit, such as 7d or 12h, of up to 100 years")
	}
	return d, nil
}

// flushRetention is how long a flushed epoch is kept. It is negative while it is left to the node.
func flushRetention(target *time.Duration) value {
	return field[time.Duration]{target, parseRetention, func(d time.Duration) string { return either(d < 0, "", d.String()) }}
}

// retention is how long a backup keeps its files. It is zero until it is set, and cannot be set to zero.
func retention(target *time.Duration) value {
	parse := func(s string) (time.Duration, error) {
		d, err := parseRetention(s)
		if err != nil || d < time.Second {
			return 0, errors.New("must be a time with its unit, such as 30d or 12h, from a second to 100 years")
		}
		return d, nil
	}
	return field[time.Duration]{target, parse, func(d time.Duration) string { return either(d == 0, "", d.String()) }}
}
