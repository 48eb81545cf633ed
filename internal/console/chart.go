package console

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// span is how far back a chart looks. Each step costs one call to the API.
type span struct {
	Name   string
	phrase string
	step   time.Duration
	steps  int
	layout string
}

var spans = []span{
	{"1h", "hour", 2 * time.Minute, 30, "15:04"},
	{"24h", "24 hours", time.Hour, 24, "15:04"},
	{"7d", "7 days", 6 * time.Hour, 28, "Jan 2 15:04"},
	{"30d", "30 days", day, 30, "Jan 2"},
}

// chooseSpan returns the span with that name, or else the shortest one that covers a given time.
func chooseSpan(name string, reach time.Time) span {
	if at := slices.IndexFunc(spans, func(s span) bool { return s.Name == name }); at >= 0 {
		return spans[at]
	}
	for _, s := range spans {
		if time.Since(reach) < s.step*time.Duration(s.steps-1) {
			return s
		}
	}
	return spans[len(spans)-1]
}

// sample is a value at a step boundary.
type sample struct {
	at    time.Time
	value *big.Int
}

// read takes a sample at each step boundary. Boundaries are round times, so the last step is incomplete.
func (s span) read(valueAt func(moment string) (*big.Int, error)) ([]sample, error) {
	start := time.Now().UTC().Truncate(s.step).Add(-s.step * time.Duration(s.steps-1))
	samples := make([]sample, s.steps+1)
	for i := range samples {
		at := start.Add(s.step * time.Duration(i))
		value, err := valueAt(at.Format(time.RFC3339))
		if err != nil {
			return nil, err
		}
		samples[i] = sample{at, value}
	}
	return samples, nil
}

// A chart is drawn in these units and stretched to fit. Its labels are HTML beside it, and so keep their shape.
const (
	stepWidth   = 100
	chartHeight = 1000
)

type chart struct {
	Span      span
	Spans     []span
	Label     string
	Width     int
	High, Low string
	Times     []string
	Marks     []mark
	Line      string // the points of a line chart
}

// mark is one step: its tooltip, and in a bar chart its bar.
type mark struct {
	X, Y, Height int
	Title        string
}

func newChart(s span, samples []sample) *chart {
	times := []string{samples[0].at.Format(s.layout), samples[s.steps/2].at.Format(s.layout), "now"}
	return &chart{Span: s, Spans: spans, Width: s.steps * stepWidth, Times: times}
}

// heightOf places a value between low and high.
func heightOf(value, low, high *big.Int) int {
	if low.Cmp(high) == 0 {
		return 0
	}
	height := new(big.Int).Sub(value, low)
	height.Mul(height, big.NewInt(chartHeight))
	return int(height.Quo(height, new(big.Int).Sub(high, low)).Int64())
}

// bookingChart has a bar for the entries of each step, from samples of the journal's last seq.
func bookingChart(s span, seqs []sample) *chart {
	booked := make([]*big.Int, s.steps)
	for i := range booked {
		booked[i] = new(big.Int).Sub(seqs[i+1].value, seqs[i].value)
	}
	c, most := newChart(s, seqs), slices.MaxFunc(booked, (*big.Int).Cmp)
	c.High, c.Low = count(most), "0"
	c.Label = counted(new(big.Int).Sub(seqs[s.steps].value, seqs[0].value), "entry", "entries") + " booked in the last " + s.phrase
	for i, entries := range booked {
		const leastVisible = 10
		height := max(heightOf(entries, new(big.Int), most), leastVisible*entries.Sign())
		title := moment(seqs[i].at) + ": " + counted(entries, "entry", "entries")
		c.Marks = append(c.Marks, mark{X: i * stepWidth, Y: chartHeight - height, Height: height, Title: title})
	}
	return c
}

// balanceChart has a line through samples of a balance. Its scale includes zero, so a small change looks small.
func (r rulebook) balanceChart(s span, balances []sample, currency string) *chart {
	values := []*big.Int{new(big.Int)}
	for _, balance := range balances {
		values = append(values, balance.value)
	}
	c, low, high := newChart(s, balances), slices.MinFunc(values, (*big.Int).Cmp), slices.MaxFunc(values, (*big.Int).Cmp)
	c.High, c.Low, c.Label = r.figure(high, currency), r.figure(low, currency), "Balance in "+currency+" over the last "+s.phrase
	var points []string
	for i, balance := range balances {
		points = append(points, fmt.Sprintf("%d,%d", i*stepWidth, chartHeight-heightOf(balance.value, low, high)))
		if i > 0 {
			c.Marks = append(c.Marks, mark{X: (i - 1) * stepWidth, Title: "By " + moment(balance.at) + ": " + r.money(balance.value, currency)})
		}
	}
	c.Line = strings.Join(points, " ")
	return c
}
