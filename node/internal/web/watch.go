package web

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sluicedb/sluice/internal/concurrent"
	"github.com/sluicedb/sluice/node/admin"
)

const (
	sampleEvery = time.Second
	keptSamples = 120
	// However many watch, the members are asked at most this often.
	surveyEvery = 100 * time.Millisecond
)

// watch is what the port keeps of a node from one request to the next.
type watch struct {
	ctx     context.Context
	node    Node
	metrics http.Handler

	surveyMu sync.Mutex
	surveyed time.Time // when the last survey began
	latest   admin.Status

	samplesMu   sync.Mutex
	rates, lags []float64 // oldest first
}

func newWatch(ctx context.Context, node Node) *watch {
	w := &watch{ctx: ctx, node: node}
	w.metrics = newMetrics(w)
	return w
}

// status returns a survey that began after the call. Callers that wait share it.
func (w *watch) status() admin.Status {
	asked := time.Now()
	w.surveyMu.Lock()
	defer w.surveyMu.Unlock()
	if w.surveyed.Before(asked) && concurrent.Sleep(w.ctx, time.Until(w.surveyed.Add(surveyEvery))) {
		w.surveyed = time.Now()
		w.latest = w.node.Status(w.ctx)
	}
	return w.latest
}

// sample feeds the plots, so that a page that has just been opened shows the recent past.
func (w *watch) sample() {
	before, _ := w.node.Pulse()
	for then := time.Now(); concurrent.Sleep(w.ctx, sampleEvery); {
		calls, lag := w.node.Pulse()
		w.samplesMu.Lock()
		w.rates, w.lags = keep(w.rates, float64(calls-before)/time.Since(then).Seconds()), keep(w.lags, lag.Seconds())
		w.samplesMu.Unlock()
		before, then = calls, time.Now()
	}
}

func keep(samples []float64, next float64) []float64 {
	return append(samples[max(len(samples)+1-keptSamples, 0):], next)
}

func (w *watch) samples() (rates, lags []float64) {
	w.samplesMu.Lock()
	defer w.samplesMu.Unlock()
	return slices.Clone(w.rates), slices.Clone(w.lags)
}
