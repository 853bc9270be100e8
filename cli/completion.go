package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

// shell is how one shell is taught to complete. The script finds the words before the
// first flag, and branch says what may follow them. After a flag, files are offered.
type shell struct{ name, script, branch string }

var shells = []shell{
	{"bash", `_sluice() {
	local word path=sluice offers=
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -* ]] && break
		path+=" $word"
	done
	case $path in
%s	esac
	[[ ${COMP_WORDS[COMP_CWORD]} != -* && ${COMP_WORDS[COMP_CWORD-1]} == -* ]] && offers=
	COMPREPLY=($(compgen -W "$offers" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _sluice sluice
`, "\t'%s') offers='%s' ;;\n"},
	{"zsh", `#compdef sluice
_sluice() {
	local word command=sluice offers
	for word in ${words[2,CURRENT-1]}; do
		[[ $word == -* ]] && break
		command+=" $word"
	done
	case $command in
%s	esac
	if [[ $PREFIX != -* && ${words[CURRENT-1]} == -* ]]; then _files; else compadd -- ${=offers}; fi
}
if [[ ${funcstack[1]} == _sluice ]]; then
	_sluice "$@"
else
	(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
	compdef _sluice sluice
fi
`, "\t'%s') offers='%s' ;;\n"},
	{"fish", `function __sluice_offers
	set -l path sluice
	set -l words (commandline -opc)
	for word in $words[2..]
		string match -q -- '-*' $word; and break
		set path "$path $word"
	end
	if string match -q -- '-*' $words[-1]; and not string match -q -- '-*' (commandline -ct)
		__fish_complete_path (commandline -ct)
		return
	end
	switch $path
%s	end
end
complete -c sluice -f -a '(__sluice_offers)'
`, "\tcase '%s'\n\t\tstring split -- ' ' '%s'\n"},
}

func completionCommand() *cli.Command {
	group := &cli.Command{Name: "completion", Usage: "print a script that completes commands and flags in a shell"}
	for _, s := range shells {
		group.Subcommands = append(group.Subcommands, &cli.Command{
			Name: s.name, Usage: "print the script for " + s.name,
			Action: func(c *cli.Context) error { return s.write(c.App.Writer, c.App.Commands) },
		})
	}
	return group
}

func (s shell) write(w io.Writer, commands []*cli.Command) error {
	var branches strings.Builder
	walk([]*cli.Command{{Name: "sluice", Subcommands: commands}}, "", func(path string, command *cli.Command) {
		var offers []string
		for _, sub := range command.VisibleCommands() {
			offers = append(offers, sub.Name)
		}
		for _, name := range flagNames(command.VisibleFlags()) {
			if name != "help" { // the library adds it only to the commands that are running
				offers = append(offers, "--"+name)
			}
		}
		fmt.Fprintf(&branches, s.branch, path, strings.Join(append(offers, "--help"), " "))
	})
	_, err := fmt.Fprintf(w, s.script, branches.String())
	return err
}
