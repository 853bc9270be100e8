package cluster

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxHostLength = 253
	maxNameLength = 128
)

// Address is where a node is reached, and what it is called.
type Address struct {
	Host string
	Port int
	Name string // may be empty
}

// ParseAddress reads host:port[:name]. An IPv6 host goes in brackets.
func ParseAddress(s string) (Address, error) {
	bad := func(why string) (Address, error) {
		return Address{}, fmt.Errorf("bad cluster address %q: %s; write host:port[:name], with an IPv6 host in brackets", s, why)
	}
	host, rest, ok := strings.Cut(s, ":")
	if bracketed, found := strings.CutPrefix(s, "["); found {
		host, rest, ok = strings.Cut(bracketed, "]:")
	}
	if !ok {
		return bad("it has no port")
	}
	if host == "" || len(host) > maxHostLength || !isWord(host) || strings.ContainsAny(host, "[]/") {
		return bad("the host is missing or malformed")
	}
	digits, name, _ := strings.Cut(rest, ":")
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return bad("the port is not a number from 0 to 65535")
	}
	if len(name) > maxNameLength || !isWord(name) || strings.Contains(name, ":") {
		return bad(fmt.Sprintf("a name has at most %d bytes, and no spaces, commas or colons", maxNameLength))
	}
	return Address{Host: host, Port: int(port), Name: name}, nil
}

// HostPort is the address without its name.
func (a Address) HostPort() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// String gives host:port:name.
func (a Address) String() string { return a.HostPort() + ":" + a.Name }

func isWord(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return r == ' ' || r == ',' || !unicode.IsPrint(r) })
}

// makeUpName names a node that was given no name.
func makeUpName() string { return "node-" + NewID()[:6] }

var madeUpName = regexp.MustCompile(`^node-[0-9a-f]{6}$`)

// namesAgree reports whether two names may be those of one node, before and after it
// lost its state. A name that was made up is lost with the state.
func namesAgree(a, b string) bool {
	return a == b || madeUpName.MatchString(a) && madeUpName.MatchString(b)
}

func parseSeeds(seeds []string) ([]Address, error) {
	var addrs []Address
	for _, seed := range seeds {
		addr, err := ParseAddress(seed)
		if err != nil {
			return nil, fmt.Errorf("seed: %w", err)
		}
		if addr.Port == 0 {
			return nil, fmt.Errorf("seed %q has port 0; give the cluster port of that node", seed)
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}

// NewID makes an id for a cluster, a node, a process, a request or a stream.
func NewID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return hex.EncodeToString(id[:])
}
