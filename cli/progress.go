package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is one line on a terminal that shows a long command at work. Anywhere else it prints nothing.
type progress struct {
	out  *os.File // nil unless it is a terminal
	bar  *progressbar.ProgressBar
	what string
	// endless is kept here because a bar with no total reports its width as one.
	endless bool
}

func (p Process) progress() *progress {
	if file, ok := p.Stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progress{out: file}
	}
	return &progress{}
}

// show says how far one stage has come. A total of 0 is unknown.
func (p *progress) show(what string, done, total int64, inBytes bool) {
	if p.out == nil {
		return
	}
	if total <= 0 {
		total = -1
	}
	if p.bar == nil || what != p.what || (total < 0) != p.endless {
		p.clear()
		p.endless = total < 0
		p.what, p.bar = what, progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(what), progressbar.OptionShowBytes(inBytes),
			progressbar.OptionUseIECUnits(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if total > 0 {
		p.bar.ChangeMax64(max(total, done))
	}
	_ = p.bar.Set64(done) // a lost update is replaced by the next
}

// clear removes the line. It comes before any other output.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
		_ = p.bar.Clear()
		p.bar = nil
	}
}
