package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/textfile"
	"github.com/sluicedb/sluice/node"
)

// nodeConfig gathers a node's settings. A flag beats a variable, which beats the file.
func (p Process) nodeConfig(c *cli.Context) (node.Config, error) {
	config := node.DefaultConfig()
	defaultAddr := config.Addr
	config.Addr = "" // to tell whether one is given

	var settings []setting
	for _, group := range settingsOf(&config) {
		settings = append(settings, group.settings...)
	}
	if err := p.checkNodeVariables(); err != nil {
		return config, usagef(c, "%v", err)
	}
	path, err := expandHome(cmp.Or(c.String("config"), p.variable("config")))
	if err != nil {
		return config, usagef(c, "--config: %v", err)
	}
	file, err := readConfigFile(path, settings)
	if err != nil {
		return config, usagef(c, "--config: %v", err)
	}
	for _, s := range settings {
		variable := p.variable(s.name)
		inFile, found := file[s.name]
		switch {
		case c.IsSet(s.name):
			err = s.fromFlag(c)
		case variable != "":
			err = s.assign(c, variableOf(s.name), variable)
		case found:
			err = s.assign(c, s.name+" in "+path, inFile)
		}
		if err != nil {
			return config, err
		}
	}
	if config.Port == 0 {
		defaultAddr = "127.0.0.1:0"
	}
	config.Addr = cmp.Or(config.Addr, defaultAddr)
	config.Stdout, config.Stderr = p.Stdout, p.Stderr
	return config, nil
}

// readConfigFile returns the file's values as text, by flag name.
func readConfigFile(path string, settings []setting) (map[string]string, error) {
	values := map[string]string{}
	if path == "" {
		return values, nil
	}
	content, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var document map[string]any
	if err := toml.Unmarshal(content, &document); err != nil {
		// The library's message quotes the text, and this may be a password file given by mistake.
		var syntax toml.ParseError
		if errors.As(err, &syntax) {
			return nil, fmt.Errorf(`%s is not valid TOML at line %d, column %d; write each key once, as key = "text", key = 1 or key = true`,
				path, syntax.Position.Line, syntax.Position.Col)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var names []string
	for _, s := range settings {
		names = append(names, s.name)
	}
	for _, key := range slices.Sorted(maps.Keys(document)) {
		name := strings.ReplaceAll(key, "_", "-")
		given, plain := tomlText(document[key], name == "seed-addrs")
		_, twice := values[name]
		switch {
		case !slices.Contains(names, name):
			return nil, fmt.Errorf("unknown key %q in %s%s", key, path, cmp.Or(didYouMean(name, names, ""), "; keys are flag names, outside any [table]"))
		case !plain:
			return nil, fmt.Errorf("%s in %s must be one string, number or boolean", key, path)
		case twice:
			return nil, fmt.Errorf("%s is in %s twice; keep one", name, path)
		}
		values[name] = given
	}
	return values, nil
}

func tomlText(decoded any, listAllowed bool) (string, bool) {
	switch v := decoded.(type) {
	case string, bool, int64:
		return fmt.Sprint(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case []any:
		var items []string
		for _, item := range v {
			s, isText := item.(string)
			items, listAllowed = append(items, s), listAllowed && isText
		}
		return strings.Join(items, ","), listAllowed
	}
	return "", false
}
