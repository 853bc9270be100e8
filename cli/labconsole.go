package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin/words"
	"github.com/sluicedb/sluice/node/lab"
)

const labHelp = `stop NODE...     stop nodes cleanly; NODE is a name or a number, as in node2 or 2
start NODE...    start them again, on the same ports
isolate NODE...  cut nodes off from the rest; clients still reach them
heal             end all partitions
mode DB MODE     make a database ordered, strict or local
flush            empty the cluster
unflush          undo the last flush; needs --flush-retention
save NAME        keep the data as a fixture
load NAME        reset the cluster to a fixture
status           list the nodes and the modes
quit             stop the lab`

var labVerbs = []string{"stop", "start", "isolate", "heal", "mode", "flush", "unflush", "save", "load", "status", "help", "quit"}

// labAnswer follows each line of input.
type labAnswer struct {
	OK    bool       `json:"ok"`
	Error string     `json:"error,omitempty"`
	Nodes []lab.Node `json:"nodes"`
	Modes []string   `json:"modes"` // by database
}

// steerLab carries out the lines of standard input. The end of input is no reason to stop.
func (p Process) steerLab(ctx context.Context, c *cli.Context, l *lab.Lab) {
	lines := make(chan string)
	go readLines(ctx, p.Stdin, lines)
	for {
		var words []string
		select {
		case <-ctx.Done():
			return
		case line := <-lines:
			words = strings.Fields(strings.NewReplacer(",", " ", "\ufeff", "").Replace(line))
		}
		for i := range words {
			if i == 0 || words[0] != "save" && words[0] != "load" { // a fixture's name keeps its case
				words[i] = strings.ToLower(words[i])
			}
		}
		switch {
		case len(words) == 0:
		case words[0] == "quit" || words[0] == "exit":
			return
		case words[0] == "help" && !c.Bool("json"):
			printf(p.Stdout, "%s\n", labHelp)
		default:
			err := obey(ctx, l, words[0], words[1:])
			answer := labAnswer{OK: err == nil, Nodes: l.Nodes(), Modes: l.Modes()}
			if err != nil {
				answer.Error = err.Error()
			}
			_ = show(c, answer, describeLabAnswer) // nobody need be reading
		}
	}
}

// readLines outlasts a time in the background of a shell, where a read of the terminal would stop the process.
func readLines(ctx context.Context, input io.Reader, lines chan<- string) {
	signal.Ignore(syscall.SIGTTIN)
	for reader := bufio.NewReader(input); ; {
		line, err := reader.ReadSlice('\n')
		text := string(line)
		for errors.Is(err, bufio.ErrBufferFull) { // its start is enough to refuse it
			_, err = reader.ReadSlice('\n')
		}
		select {
		case lines <- text:
		case <-ctx.Done():
			return
		}
		if err != nil && (!errors.Is(err, syscall.EIO) || !concurrent.Sleep(ctx, time.Second)) {
			return
		}
	}
}

func obey(ctx context.Context, l *lab.Lab, verb string, names []string) error {
	switch verb {
	case "status", "help":
		return nil
	case "heal":
		if len(names) > 0 {
			return errors.New("heal ends all partitions, and takes no node")
		}
		return l.Heal(ctx)
	case "mode":
		if len(names) != 2 {
			return errors.New("mode takes a database and a mode, as in `mode 0 local`")
		}
		request, err := parseMode(names[0], names[1])
		if err != nil {
			return err
		}
		return l.SetMode(ctx, request.DB, request.Mode)
	case "flush", "unflush", "save", "load":
		return resetLab(ctx, l, verb, names)
	case "stop", "start", "isolate":
	default:
		return fmt.Errorf("unknown command %.40q%s", verb, cmp.Or(didYouMean(verb, labVerbs, ""), "; type `help`"))
	}
	nodes, err := labNodes(names, l.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", verb, err)
	}
	if verb == "isolate" {
		if len(slices.Compact(slices.Sorted(slices.Values(nodes)))) == l.Size() {
			return errors.New("that leaves no node to cut them off from; isolate one at a time to part them all")
		}
		l.Partition(nodes...)
		return nil
	}
	for _, i := range nodes {
		if verb == "stop" {
			err = errors.Join(err, l.Stop(i))
		} else {
			err = errors.Join(err, l.Start(ctx, i))
		}
	}
	return err
}

func resetLab(ctx context.Context, l *lab.Lab, verb string, names []string) error {
	switch named := verb == "save" || verb == "load"; {
	case named && len(names) != 1:
		return fmt.Errorf("%s takes the name of a fixture, as in `%[1]s seed`", verb)
	case !named && len(names) > 0:
		return fmt.Errorf("%s works on the whole cluster, and takes no more words", verb)
	case verb == "save":
		return l.SaveFixture(ctx, names[0])
	case verb == "load":
		return l.LoadFixture(ctx, names[0])
	case verb == "flush":
		return l.Flush(ctx)
	}
	return l.Unflush(ctx)
}

func labNodes(names []string, size int) (nodes []int, err error) {
	for _, name := range names {
		number, err := strconv.Atoi(strings.TrimPrefix(name, "node"))
		if err != nil || number < 1 || number > size {
			return nil, fmt.Errorf("there is no node %.40q; name one from node1 to node%d", name, size)
		}
		nodes = append(nodes, number-1)
	}
	if nodes == nil {
		err = fmt.Errorf("name a node, from node1 to node%d", size)
	}
	return nodes, err
}

func describeLabAnswer(w io.Writer, answer labAnswer) {
	if !answer.OK {
		printf(w, "%s\n", answer.Error)
		return
	}
	printLabNodes(w, answer.Nodes)
	if answer.Modes != nil {
		printf(w, "Consistency: %s.\n", words.Modes(answer.Modes))
	}
}

func printLabNodes(w io.Writer, nodes []lab.Node) {
	var rows [][]string
	for _, n := range nodes {
		state := either(n.Running, "running", "stopped") + either(n.Side == 0, "", fmt.Sprintf(", side %d", n.Side))
		state += either(n.Site == "", "", ", at "+n.Site) + either(n.Decider, ", decider", "")
		rows = append(rows, []string{n.Name, n.URL, n.Page, state})
	}
	printTable(w, []string{"NODE", "URL", "STATUS PAGE", "STATE"}, rows)
}
