package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
	"github.com/sluicedb/sluice/node/admin"
)

// problemRow causes one problem on real nodes. The rows of each area are in problems_AREA_test.go.
type problemRow struct {
	code    string
	variant string // tells the rows of one code apart
	cause   func(t *testing.T) sighting
}

// sighting says where a problem must show, and how.
type sighting struct {
	on          *harness.Node // the node whose surfaces are checked; see watched
	member, tag string        // what the problem is about
	says        []string      // parts of its cause, next step or commands
	never       []string      // what no problem may say, such as wrong advice
	// unready is set if another problem of the node that is checked fails its /readyz.
	unready bool
	// mend, if it is set, must make the problem go.
	mend func(admin.Problem)
}

var problemRows []problemRow

func addProblemRows(rows ...problemRow) { problemRows = append(problemRows, rows...) }

const httpVariable = "SLUICE_HTTP_ADDR="

// watched gives a node that has yet to start an HTTP port, which outlasts a change of its flags.
func watched(t *testing.T, n *harness.Node) *harness.Node {
	t.Helper()
	n.Env = append(n.Env, fmt.Sprintf("%s127.0.0.1:%d", httpVariable, harness.FreePorts(t, 1)))
	return n
}

// watchedCluster starts a cluster whose nodes are all watched.
func watchedCluster(t *testing.T, size int, flags ...string) harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, size, flags...)
	for _, n := range c {
		watched(t, n)
	}
	c.Start()
	return c
}

func pageOf(n *harness.Node) string {
	i := slices.IndexFunc(n.Env, func(variable string) bool { return strings.HasPrefix(variable, httpVariable) })
	return "http://" + strings.TrimPrefix(n.Env[i], httpVariable)
}

// documentedProblem is a row of the manual's table, which a test of package health holds to the code.
type documentedProblem struct {
	severity admin.Severity
	unfit    bool
}

func documentedProblems(t *testing.T) map[string]documentedProblem {
	problems := map[string]documentedProblem{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (critical|warning)(, unfit)? \\|").FindAllStringSubmatch(harness.Source(t, "docs/reference/monitoring.md"), -1) {
		problems[row[1]] = documentedProblem{admin.Severity(row[2]), row[3] != ""}
	}
	if len(problems) == 0 {
		t.Fatal("docs/reference/monitoring.md lists no problem")
	}
	return problems
}

func TestEveryProblemHasARow(t *testing.T) {
	for code := range documentedProblems(t) {
		if !slices.ContainsFunc(problemRows, func(row problemRow) bool { return row.code == code }) {
			t.Errorf("no row causes %s; add one to a problems_AREA_test.go", code)
		}
	}
}

func TestEveryProblemShowsOnEverySurface(t *testing.T) {
	t.Parallel()
	documented := documentedProblems(t)
	alerts := new(alertCases)
	t.Cleanup(func() { alerts.check(t) }) // once the rows have ended
	for _, row := range problemRows {
		t.Run(strings.TrimSpace(row.code+" "+row.variant), func(t *testing.T) {
			t.Parallel()
			seen := row.cause(t)
			seen.on.AwaitStatus(row.code, seen.shows(row.code)) // which is cheaper to poll than the surfaces are
			var problem admin.Problem
			harness.Eventually(t, func() (err error) {
				problem, err = seen.inJSON(row.code)
				if err != nil {
					return err
				}
				return cmp.Or(seen.inText(problem), seen.onPage(problem), seen.inReadiness(problem), seen.inInfo(problem), seen.inMetrics(problem))
			})
			if want := documented[row.code]; problem.Severity != want.severity || problem.Unfit != want.unfit {
				t.Errorf("the manual says %+v of %#v", want, problem)
			}
			if problem.What == "" || problem.Next == "" || strings.Contains(problem.Next, "`") {
				t.Errorf("a problem needs a cause, and a next step in plain words: %#v", problem)
			}
			alerts.add(problem)
			if seen.mend != nil {
				seen.mend(problem)
				seen.on.AwaitStatus("the end of "+row.code, func(s admin.Status) bool { return !seen.shows(row.code)(s) })
			}
		})
	}
}

func (s sighting) is(code string) func(admin.Problem) bool {
	return func(p admin.Problem) bool { return p.Code == code && p.Member == s.member && p.Tag == s.tag }
}

func (s sighting) shows(code string) func(admin.Status) bool {
	return func(status admin.Status) bool { return slices.ContainsFunc(status.Problems, s.is(code)) }
}

func lacking(surface, text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%s lacks %q:\n%s", surface, part, text)
		}
	}
	return nil
}

// exitProblems is the exit status of `sluice node status` for a cluster that has problems.
const exitProblems = 3

func (s sighting) inJSON(code string) (admin.Problem, error) {
	run := s.on.CLI("node", "status", "--json")
	var status admin.Status
	if err := json.Unmarshal([]byte(run.Stdout), &status); err != nil || run.Code != exitProblems {
		return admin.Problem{}, fmt.Errorf("node status --json: %+v", run)
	}
	i := slices.IndexFunc(status.Problems, s.is(code))
	if i < 0 {
		return admin.Problem{}, fmt.Errorf("no %s of member %q and tag %q is among %#v", code, s.member, s.tag, status.Problems)
	}
	for _, wrong := range s.never {
		if all := fmt.Sprint(status.Problems); strings.Contains(all, wrong) {
			return admin.Problem{}, fmt.Errorf("the problems say %q: %s", wrong, all)
		}
	}
	return status.Problems[i], lacking("the problem", status.Problems[i].String(), s.says...)
}

// lastingParts is what a reader must find of a problem. Its cause may hold a figure that moves.
func lastingParts(p admin.Problem) []string {
	parts := []string{p.Code, p.Next}
	for _, command := range p.Commands {
		parts = append(parts, command.Run)
	}
	return parts
}

func (s sighting) inText(p admin.Problem) error {
	run := s.on.CLI("node", "status")
	if run.Code != exitProblems || strings.Contains(run.Stdout, ": healthy") {
		return fmt.Errorf("node status: %+v", run)
	}
	return lacking("node status", run.Stdout, lastingParts(p)...)
}

func (s sighting) onPage(p admin.Problem) error {
	var login []string
	if s.on.Password != "" {
		login = []string{s.on.User, s.on.Password}
	}
	page := html.UnescapeString(get(pageOf(s.on), login...))
	if strings.Contains(page, "Healthy") || strings.Contains(page, "`") {
		return fmt.Errorf("the page says Healthy, or shows a backtick:\n%s", page)
	}
	return lacking("the page", page, lastingParts(p)...)
}

func (s sighting) inReadiness(p admin.Problem) error {
	want := "200 ready"
	if s.unready || p.Unfit && p.Member == s.on.Name {
		want = "503 "
	}
	if reply := get(pageOf(s.on) + "/readyz"); !strings.HasPrefix(reply, want) {
		return fmt.Errorf("/readyz gives %q, want %q", reply, want)
	}
	return nil
}

func (s sighting) inInfo(p admin.Problem) error {
	word := "critical"
	if p.Severity == admin.Warning {
		word = "(warning|critical)" // another problem may be worse
	}
	info := s.on.Must("INFO")
	if !regexp.MustCompile(`(?s)\nhealth:` + word + `\r.*\nproblem_codes:[\w,]*\b` + p.Code + `\b`).MatchString(info) {
		return fmt.Errorf("INFO lacks %s:\n%s", p.Code, info)
	}
	return nil
}

func seriesOf(p admin.Problem) string {
	return fmt.Sprintf("sluice_problem{code=%q,member=%q,severity=%q,tag=%q}", p.Code, p.Member, p.Severity, p.Tag)
}

func (s sighting) inMetrics(p admin.Problem) error {
	metrics := get(pageOf(s.on) + "/metrics")
	if strings.Contains(metrics, "\nsluice_problems 0\n") {
		return fmt.Errorf("sluice_problems is 0")
	}
	return lacking("/metrics", metrics, "\n"+seriesOf(p)+" ")
}

// alertCases collects the series that the rows saw, for one run of promtool.
type alertCases struct {
	mu    sync.Mutex
	cases []string
}

// add expects exactly one alert for a problem that lasts.
func (a *alertCases) add(p admin.Problem) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cases = append(a.cases, fmt.Sprintf(`
  - name: %s
    interval: 1m
    input_series: [{ series: %q, values: 1x20 }]
    promql_expr_test:
      - { expr: 'count(ALERTS{alertstate="firing",code="%[1]s",severity="%[3]s"})', eval_time: 15m, exp_samples: [{ labels: "{}", value: 1 }] }`,
		p.Code, seriesOf(p), p.Severity))
}

func (a *alertCases) check(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		t.Log("without promtool the alerts go unchecked") // TestAlertRules is skipped for it, or fails in CI
		return
	}
	rules, err := filepath.Abs("../deploy/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	test := exec.Command(promtool, "test", "rules", "/dev/stdin")
	test.Stdin = strings.NewReader(fmt.Sprintf("rule_files: [%q]\ntests:%s\n", rules, strings.Join(a.cases, "")))
	if output, err := test.CombinedOutput(); err != nil {
		t.Errorf("the alerts: %v\n%s", err, output)
	}
}

// follow runs the first command of a problem that holds some text, as a shell would read it.
func follow(t *testing.T, n *harness.Node, p admin.Problem, text string, flags ...string) {
	t.Helper()
	i := slices.IndexFunc(p.Commands, func(c admin.Command) bool { return strings.Contains(c.Run, text) })
	if i < 0 {
		t.Fatalf("no command holds %q in %s", text, p)
	}
	split, err := exec.Command("sh", "-c", `printf '%s\n' `+p.Commands[i].Run).Output()
	if err != nil {
		t.Fatal(err)
	}
	wantExit(t, n.CLI(slices.Concat(strings.Split(strings.TrimSpace(string(split)), "\n")[1:], flags)...), 0)
}
