package cli

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"
)

// localPath is a setting that names a file or a folder.
func localPath(target *string) value {
	return field[string]{target, expandHome, func(path string) string { return path }}
}

// expandPathFlags does the same for every flag of a command that names a file or a folder.
// A shell leaves the ~ of --flag=~/name as it is.
func expandPathFlags(c *cli.Context) error {
	for _, name := range flagNames(c.Command.Flags) {
		isPath := name == "dir" || strings.HasSuffix(name, "-dir") || strings.HasSuffix(name, "-file")
		repeats := len(c.StringSlice(name)) > 0 // pathsFlag reads those
		if !isPath || repeats || !c.IsSet(name) {
			continue
		}
		path, err := expandHome(c.String(name))
		if err != nil {
			return usagef(c, "--%s is %q, but %v", name, c.String(name), err)
		}
		if err := c.Set(name, path); err != nil {
			return err
		}
	}
	return nil
}

// pathsFlag returns the files that a repeated flag names.
func pathsFlag(c *cli.Context, name string) (paths []string, err error) {
	for _, given := range c.StringSlice(name) {
		if given == "" {
			return nil, usagef(c, "--%s is empty; give the name of a file", name)
		}
		path, err := expandHome(given)
		if err != nil {
			return nil, usagef(c, "--%s is %q, but %v", name, given, err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// expandHome reads a leading ~ or ~name as a shell does.
func expandHome(path string) (string, error) {
	if strings.HasPrefix(path, "$") {
		return "", errors.New("variables are not expanded here; write the path in full, or begin it with ~/")
	}
	if !strings.HasPrefix(path, "~") {
		return path, nil
	}
	// Taking the home folder in silence would start a node without the data that it keeps there.
	if _, err := os.Lstat(path); err == nil {
		return "", fmt.Errorf("~ means the home folder, while ./%s exists too; write ./%[1]s to use that, or move it away", path)
	}
	name, rest, _ := strings.Cut(path[1:], "/")
	home, err := homeOf(name)
	if err != nil {
		return "", fmt.Errorf("the home folder is not known (%w); write the path in full", err)
	}
	return filepath.Join(home, rest), nil
}

// homeOf returns the home folder of the named user or, with no name, this user's.
func homeOf(name string) (string, error) {
	if name == "" {
		return os.UserHomeDir()
	}
	account, err := user.Lookup(name)
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}
