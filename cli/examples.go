package cli

import (
	"strings"

	"github.com/urfave/cli/v2"
)

// examples has the rest of a command line or two, for each command.
var examples = map[string][]string{
	"lab":                       {"", "--nodes 1 --port 0 --json"},
	"node start":                {"--disk-dir data/a --http-addr 127.0.0.1:9121", "--disk-dir data/b --port 6380 --addr 127.0.0.1:9721:b --seed-addrs 127.0.0.1:9720"},
	"node status":               {"--url redis://127.0.0.1:6380"},
	"node wait":                 {"--members 3 --timeout 1m"},
	"node probe":                {"--config /etc/sluice/sluice.toml", "--live --http-addr 127.0.0.1:9121"},
	"node admin flush":          {"", "--to seed --yes", "--purge"},
	"node admin unflush":        {"", "--epoch 3 --drop-newer --dry-run"},
	"node admin purge":          {""},
	"node admin fixture save":   {"seed"},
	"node admin fixture list":   {""},
	"node admin fixture delete": {"seed"},
	"node admin forget":         {"--url redis://127.0.0.1:6380"},
	"node admin remove":         {"--name node3"},
	"node admin recover":        {"--url redis://127.0.0.1:6379", "--disk-dir data/a"},
	"node admin repair":         {"--disk-dir /var/lib/sluice --dry-run", "--disk-dir /var/lib/sluice"},
	"node admin verify":         {"--json"},
	"node admin history":        {"--password-file admin-password"},
	"node admin dismiss":        {"--id 5d41402abc4b"},
	"node admin consistency":    {"", "--db 2 --mode strict"},
	"node admin streams":        {"--json"},
	"node admin reset-streams":  {"--dry-run", "--id 3f9c2a7d41b8e605"},
	"backup start":              {"--dest file:///backups/nightly --tag nightly --wait", "--dest s3://bucket/prod --continuous --keep 30d --recipients-file backup.pub"},
	"backup status":             {"--tag nightly", "--all"},
	"backup wait":               {"--tag nightly"},
	"backup pause":              {"--tag prod"},
	"backup resume":             {"--tag prod"},
	"backup discontinue":        {"--tag prod"},
	"backup abort":              {"--tag prod"},
	"backup describe":           {"--dest s3://bucket/prod"},
	"backup verify":             {"--dest file:///backups/nightly", "--dest s3://bucket/prod --identity backup.key"},
	"backup expire":             {"--dest s3://bucket/prod --before 2026-12-01T00:00:00Z"},
	"backup delete":             {"--dest file:///backups/old"},
	"restore": {"--from s3://bucket/prod --time 2026-12-24T09:30:00Z --flush", "--from s3://bucket/prod --merge --before-flush",
		"--from file:///backups/nightly --match 'user:*' --dry-run"},
	"dr start":        {"--source redis://east:6379 --url redis://west:6379 --wait", "--source redis://west:6379 --url redis://east:6379 --merge"},
	"dr status":       {"--url redis://west:6379"},
	"dr pause":        {"--url redis://west:6379"},
	"dr resume":       {"--url redis://west:6379"},
	"dr modify":       {"--url redis://west:6379 --max-retained 16GiB"},
	"dr switch":       {"--url redis://west:6379"},
	"dr abort":        {"--url redis://west:6379 --cleanup"},
	"import":          {"--from redis://old:6379", "--from redis://old:6379/2 --match 'session:*' --url redis://new:6379", "--from dump.rdb", "--from redis://old:6379 --follow"},
	"export":          {"--to dump.rdb", "--to dump.rdb --for valkey-9 --skip-jylis"},
	"completion bash": {"> ~/.local/share/bash-completion/completions/sluice"},
	"completion zsh":  {"> ~/.zfunc/_sluice"},
	"completion fish": {"> ~/.config/fish/completions/sluice.fish"},
	"version":         {"--json"},
}

// walk visits each command of a tree, with the words that lead to it.
func walk(commands []*cli.Command, prefix string, visit func(path string, command *cli.Command)) {
	for _, command := range commands {
		visit(prefix+command.Name, command)
		walk(command.Subcommands, prefix+command.Name+" ", visit)
	}
}

// addExamples ends each command's help with its examples, and a group's with its first command's.
func addExamples(commands []*cli.Command) {
	walk(commands, "", func(path string, command *cli.Command) {
		for first := command; len(first.Subcommands) > 0; {
			first = first.Subcommands[0]
			path += " " + first.Name
		}
		text := command.Description + "\n\n" + either(len(examples[path]) > 1, "Examples:", "Example:")
		for _, rest := range examples[path] {
			text += "\n  " + strings.TrimSpace("sluice "+path+" "+rest)
		}
		command.Description = strings.TrimSpace(text)
	})
}
