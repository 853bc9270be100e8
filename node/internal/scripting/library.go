package scripting

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluicedb/sluice/crdt"
	"github.com/sluicedb/sluice/internal/lua"
	"github.com/sluicedb/sluice/node/internal/engine"
)

const (
	// loadTime bounds the code with which a library registers its functions.
	loadTime = 500 * time.Millisecond
	// maxLibraryCode bounds all libraries together, since every node keeps them compiled.
	maxLibraryCode = 8 << 20
	// maxInstances bounds the libraries that a sandbox keeps, some of which may have been replaced.
	maxInstances = 64
	// functionBytes is about what registering a function keeps.
	functionBytes = 256
)

// library is one that has been compiled and run once. It never changes.
type library struct {
	name      string
	code      []byte
	proto     *lua.Proto
	functions []function
}

type function struct {
	name        string
	description *string
	flags       flags
}

// registry is what a library's code has registered so far.
type registry struct {
	functions []function
	callbacks []lua.Value
}

func isName(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == "" && engine.IsPlainWord([]byte(name))
}

const nameRule = "names can only contain letters, numbers, or underscores(_) and must be at least one character long"

// readMetadata returns a library's name, and its code after the first line.
func readMetadata(text string) (name, code string, err error) {
	if !strings.HasPrefix(text, "#!") {
		return "", "", engine.Failf("Missing library metadata")
	}
	words, code, ok := cutShebang(text)
	if !ok {
		return "", "", engine.Failf("Invalid library metadata")
	}
	named := false
	for _, word := range words[1:] {
		switch {
		case !strings.HasPrefix(strings.ToLower(word), "name="):
			return "", "", engine.Failf("Invalid metadata value given: %.128s", word)
		case named:
			return "", "", engine.Failf("Invalid metadata value, name argument was given multiple times")
		}
		name, named = strings.Trim(word[len("name="):], `"'`), true
	}
	switch {
	case !named:
		err = engine.Failf("Library name was not given")
	case !isName(name):
		err = engine.Failf("Library " + nameRule)
	case !strings.EqualFold(words[0], "#!lua"):
		err = engine.Failf("Engine '%.128s' not found", words[0][2:])
	}
	return name, code, err
}

// compileLibrary also runs the code, to learn its functions.
func (s *Scripts) compileLibrary(c *engine.Context, text []byte) (*library, error) {
	c.Session.Spend(len(text))
	name, code, err := readMetadata(string(text))
	if err != nil {
		return nil, err
	}
	l := &library{name: name, code: bytes.Clone(text)}
	l.proto, err = lua.Compile("user_function", code)
	if err != nil {
		return nil, engine.Failf("Error compiling function: %v", err)
	}
	raised, err := s.within(c, call{name: name, limit: loadTime}, func(box *sandbox) { l.functions = box.register(l).functions })
	switch {
	case raised != nil:
		err = engine.Failf("Error registering functions: %s", errorText(raised))
	case err == nil && len(l.functions) == 0:
		err = engine.Failf("No functions registered")
	}
	return l, err
}

func (box *sandbox) register(l *library) *registry {
	registered := new(registry)
	box.loading = registered
	box.m.Call1(box.m.Load(l.proto))
	box.loading = nil
	return registered
}

// callback returns a function. Each sandbox runs a library's code for itself, since closures cannot be shared.
func (box *sandbox) callback(l *library, name string) lua.Value {
	if box.instances == nil || len(box.instances) > maxInstances {
		box.instances = map[*library]*registry{}
	}
	if box.instances[l] == nil {
		box.instances[l] = box.register(l)
	}
	if i := find(box.instances[l].functions, name); i >= 0 {
		return box.instances[l].callbacks[i]
	}
	return lua.Nil // the library has registered other functions this time
}

// find ignores case, as Redis does.
func find(functions []function, name string) int {
	return slices.IndexFunc(functions, func(f function) bool { return strings.EqualFold(f.name, name) })
}

func (box *sandbox) registerFunction(m *lua.Machine, args lua.Args) {
	if box.loading == nil {
		refuse(m, "redis.register_function can only be called on FUNCTION LOAD command")
	}
	f, callback := readRegistration(m, args)
	switch {
	case !isName(f.name):
		refuse(m, "Library "+nameRule)
	case find(box.loading.functions, f.name) >= 0:
		refuse(m, "Function already exists in the library")
	}
	m.Work(len(box.loading.functions))
	m.Keep(len(f.name) + functionBytes)
	box.loading.functions, box.loading.callbacks = append(box.loading.functions, f), append(box.loading.callbacks, callback)
}

func readRegistration(m *lua.Machine, args lua.Args) (f function, callback lua.Value) {
	switch args.Len() {
	case 1:
		if args.Get(1).Table() == nil {
			refuse(m, "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).")
		}
		return readNamedArguments(m, args.Table(1))
	case 2:
	default:
		refuse(m, "wrong number of arguments to redis.register_function")
	}
	name, ok := args.Get(1).ToText()
	if !ok {
		refuse(m, "first argument to redis.register_function must be a string")
	} else if args.Get(2).Function() == nil {
		refuse(m, "second argument to redis.register_function must be a function")
	}
	return function{name: name}, args.Get(2)
}

func readNamedArguments(m *lua.Machine, t *lua.Table) (f function, callback lua.Value) {
	named := false
	for key, value := range t.All {
		text, isText := value.ToText()
		wrong := func(isWrong bool, want string) {
			if isWrong {
				refuse(m, key.String()+" argument given to redis.register_function must be "+want)
			}
		}
		switch strings.ToLower(key.String()) {
		case "function_name":
			wrong(!isText, "a string")
			f.name, named = text, true
		case "description":
			wrong(!isText, "a string")
			f.description = &text
		case "callback":
			wrong(value.Function() == nil, "a function")
			callback = value
		case "flags":
			f.flags = readFlags(m, value.Table())
		default:
			refuse(m, "unknown argument given to redis.register_function")
		}
	}
	if !named {
		refuse(m, "redis.register_function must get a function name argument")
	} else if callback.IsNil() {
		refuse(m, "redis.register_function must get a callback argument")
	}
	return f, callback
}

func readFlags(m *lua.Machine, names *lua.Table) (f flags) {
	if names == nil {
		refuse(m, "flags argument to redis.register_function must be a table representing function flags")
	}
	for i := range names.Len() {
		if !f.add(names.At(i + 1).String()) {
			refuse(m, "unknown flag given")
		}
	}
	return f
}

// catalog is the libraries that this node has compiled last. The stored code alone says which there are,
// so a library that arrives from a peer, a restore or a DR needs no other step.
type catalog struct{ last atomic.Pointer[[]*library] }

// stored returns the libraries as the running step sees them.
func (s *Scripts) stored(c *engine.Context) ([]*library, error) {
	o, err := c.OpenAt(crdt.Libraries, crdt.Hash)
	if err != nil {
		return nil, err
	}
	var known, all []*library
	if last := s.libraries.last.Load(); last != nil {
		known = *last
	}
	for e := range o.Unordered() {
		if i := slices.IndexFunc(known, func(l *library) bool { return l.name == string(e.Name) && bytes.Equal(l.code, e.Text) }); i >= 0 {
			all = append(all, known[i])
			continue
		}
		l, err := s.compileLibrary(c, e.Text)
		if err != nil {
			return nil, engine.Failf("the library %.128s cannot be loaded, so delete it, or try again: %v", e.Name, err)
		}
		all = append(all, l)
	}
	if !slices.Equal(all, known) {
		s.libraries.last.Store(new(slices.Clone(all)))
	}
	return all, nil
}
