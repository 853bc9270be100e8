package engine

import (
	"strings"
)

// argument is one element of a command's form, in the terms of COMMAND DOCS.
type argument struct {
	name     string
	kind     string // key, integer, double, unix-time, pattern, string, pure-token, oneof or block
	token    string // a word that comes first
	optional bool
	multiple bool
	parts    []argument // of a oneof or a block
}

// parseForm reads a form such as "key [path ...] [MATCH pattern] [SYNC|ASYNC]".
// Upper case is typed as it stands, brackets are optional, and dots repeat.
func parseForm(form string) []argument {
	args, _ := parseGroup(strings.Fields(strings.NewReplacer("[", "[ ", "]", " ]").Replace(form)))
	return args
}

// parseGroup reads arguments up to a closing bracket, and returns the words after that.
func parseGroup(words []string) (args []argument, rest []string) {
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch word {
		case "]":
			return args, words
		case "[":
			var inner []argument
			inner, words = parseGroup(words)
			args = append(args, optional(inner))
		case "...":
			args[len(args)-1].multiple = true
		default:
			args = append(args, parseWord(word))
		}
	}
	return args, nil
}

func optional(parts []argument) argument {
	group, last := argument{name: parts[0].name, kind: "block", parts: parts}, &parts[len(parts)-1]
	switch {
	case len(parts) > 1 && last.multiple && parts[0].kind != "pure-token": // the dots repeat them all
		group.multiple, last.multiple = true, false
	case len(parts) == 1:
		group = parts[0]
	case len(parts) == 2 && parts[0].kind == "pure-token":
		group = parts[1]
		group.token = parts[0].token
	}
	group.optional = true
	return group
}

func parseWord(word string) argument {
	arg := argument{name: strings.ToLower(word), kind: "string"}
	switch word {
	case "key", "newkey", "source", "destination":
		arg.kind = "key"
	case "pattern":
		arg.kind = word
	case "score":
		arg.kind = "double"
	case "unix-time-seconds", "unix-time-milliseconds":
		arg.kind = "unix-time"
	case "n", "ts", "count", "cursor", "index", "ms", "protover", "numreplicas", "seconds", "milliseconds", "offset", "numkeys", "limit":
		arg.kind = "integer"
	}
	if strings.Contains(word, "|") {
		arg.name, arg.kind = "choice", "oneof"
		for choice := range strings.SplitSeq(word, "|") {
			arg.parts = append(arg.parts, parseWord(choice))
		}
	} else if word == strings.ToUpper(word) {
		arg.kind, arg.token = "pure-token", word
	}
	return arg
}

// unlimited is more words than any command can have.
const unlimited = 1 << 30

// countWords returns the fewest and the most words that fit args.
func countWords(args []argument) (least, most int) {
	for _, arg := range args {
		low, high := 1, 1
		switch {
		case arg.multiple:
			high = unlimited
		case arg.kind == "block":
			low, high = countWords(arg.parts)
		case arg.token != "" && arg.kind != "pure-token":
			low, high = 2, 2
		}
		if !arg.optional {
			least += low
		}
		most = min(most+high, unlimited)
	}
	return least, most
}
