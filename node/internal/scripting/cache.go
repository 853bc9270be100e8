package scripting

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluicedb/sluice/internal/lua"
	"github.com/sluicedb/sluice/node/internal/engine"
)

const (
	// cacheSize bounds the text of a node's scripts. Compiled, they take about twenty times that.
	cacheSize = 8 << 20
	// scriptOverhead is what each counts for beside its text.
	scriptOverhead = 256

	digestLength = 2 * sha1.Size
)

// script is one that has been compiled.
type script struct {
	body, digest string
	proto        *lua.Proto
	flags        flags
	loaded       atomic.Bool // by SCRIPT LOAD, so its user may not be ready for NOSCRIPT
	used         atomic.Bool // since eviction last looked
}

func digestOf(text []byte) string {
	sum := sha1.Sum(text)
	return hex.EncodeToString(sum[:])
}

func compileScript(body []byte) (*script, error) {
	s := &script{body: string(body), digest: digestOf(body)}
	code, err := s.readShebang()
	if err != nil {
		return nil, err
	}
	s.proto, err = lua.Compile("user_script", code)
	if err != nil {
		return nil, engine.Failf("Error compiling script (new function): %v", err)
	}
	return s, nil
}

// cutShebang returns the words of a first line that begins with #!, and the code from that line's end on.
func cutShebang(text string) (words []string, code string, ok bool) {
	end := strings.IndexByte(text, '\n')
	if end < 0 {
		return nil, text, false
	}
	return strings.Fields(text[:end]), text[end:], true
}

func (s *script) readShebang() (code string, err error) {
	if !strings.HasPrefix(s.body, "#!") {
		return s.body, nil
	}
	words, code, ok := cutShebang(s.body)
	switch {
	case !ok:
		return "", engine.Failf("Invalid script shebang")
	case words[0] != "#!lua":
		return "", engine.Failf("Unexpected engine in script shebang: %.128s", words[0])
	}
	s.flags = declared
	for _, word := range words[1:] {
		names, ok := strings.CutPrefix(word, "flags=")
		if !ok {
			return "", engine.Failf("Unknown lua shebang option: %.128s", word)
		}
		for _, name := range strings.FieldsFunc(names, func(r rune) bool { return r == ',' }) {
			if !s.flags.add(name) {
				return "", engine.Failf("Unexpected flag in script shebang: %.128s", name)
			}
		}
	}
	return code, nil
}

// flags is what a script or a function says of itself, with a bit for each of flagNames. Only no-writes means anything here.
type flags uint8

var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

const (
	noWrites flags = 1
	declared flags = 1 << 7 // without it, EVAL_RO runs a script until that tries to write
)

func (f *flags) add(name string) (known bool) {
	bit := slices.Index(flagNames, strings.ToLower(name))
	if bit >= 0 {
		*f |= 1 << bit
	}
	return bit >= 0
}

// cache is the scripts that a node knows. When it is full it drops one that has not been used lately, and if it can, one that came with EVAL.
type cache struct {
	mu       sync.RWMutex
	byDigest map[string]*script
	byBody   map[string]*script
	queue    []*script
	size     int

	compiling sync.Mutex // one at a time, since that takes many times the script's memory
}

func use(s *script) *script {
	if s != nil && !s.used.Load() {
		s.used.Store(true)
	}
	return s
}

func (c *cache) withDigest(digest []byte) *script {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found := c.byDigest[string(digest)]
	if found == nil && len(digest) == digestLength {
		found = c.byDigest[string(bytes.ToLower(digest))]
	}
	return use(found)
}

func (c *cache) withBody(body []byte) *script {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return use(c.byBody[string(body)])
}

// add compiles a script, unless it is there.
func (c *cache) add(body []byte, loaded bool) (s *script, err error) {
	s = c.withBody(body)
	if s == nil {
		s, err = c.compile(body)
	}
	if err == nil && loaded {
		s.loaded.Store(true)
	}
	return s, err
}

func (c *cache) compile(body []byte) (*script, error) {
	c.compiling.Lock()
	defer c.compiling.Unlock()
	if s := c.withBody(body); s != nil {
		return s, nil
	}
	s, err := compileScript(body)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byBody == nil {
		c.byDigest, c.byBody = map[string]*script{}, map[string]*script{}
	}
	c.size += len(s.body) + scriptOverhead
	c.evict()
	c.byDigest[s.digest], c.byBody[s.body], c.queue = s, s, append(c.queue, s)
	return s, nil
}

// evict spares a script that has been used for one round of the queue, and one that was loaded for two.
func (c *cache) evict() {
	for looked, round := 0, len(c.queue); c.size > cacheSize && len(c.queue) > 0; looked++ {
		s := c.queue[0]
		c.queue[0], c.queue = nil, c.queue[1:]
		if s.used.Swap(false) || s.loaded.Load() && looked < 2*round {
			c.queue = append(c.queue, s)
			continue
		}
		delete(c.byDigest, s.digest)
		delete(c.byBody, s.body)
		c.size -= len(s.body) + scriptOverhead
	}
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byDigest, c.byBody, c.queue, c.size = nil, nil, nil, 0
}

// Cached returns the number of scripts that the node knows.
func (s *Scripts) Cached() int {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	return len(s.cache.queue)
}
