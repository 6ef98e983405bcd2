package portal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealpost/sealpost/delivery"
)

// A chart draws an endpoint's latest deliveries, one bar each. Counting by the
// hour instead would cost more the busier the endpoint is.
type chart struct {
	Width   int // in the units of X; the height is 100
	Bars    []bar
	Legend  []label
	Summary string
	Oldest  time.Time
	Slowest time.Duration
}

type bar struct {
	delivery.Delivery
	X, Y, Height int // the height shows how long its last attempt took
}

// newChart takes deliveries newest first, and puts the newest on the right.
func newChart(deliveries []delivery.Delivery, slots int) chart {
	const pitch, lowest = 10, 8
	c := chart{Width: slots * pitch}
	tally := map[label]int{}
	for _, d := range deliveries {
		c.Oldest, c.Slowest = d.Created, max(c.Slowest, d.Last.Duration)
		tally[standing(d)]++
	}
	for i, d := range slices.Backward(deliveries) {
		height := lowest + int((100-lowest)*d.Last.Duration/max(c.Slowest, 1))
		c.Bars = append(c.Bars, bar{Delivery: d, X: c.Width - (i+1)*pitch, Y: 100 - height, Height: height})
	}
	var parts []string
	for _, d := range []delivery.Delivery{
		{State: delivery.Succeeded}, {State: delivery.Failed}, {State: delivery.Pending, Attempts: 1},
		{State: delivery.Pending}, {State: delivery.Canceled},
	} {
		if l := standing(d); tally[l] > 0 {
			l.Text = fmt.Sprint(tally[l], " ", strings.ToLower(l.Text))
			c.Legend, parts = append(c.Legend, l), append(parts, l.Text)
		}
	}
	c.Summary = strings.Join(parts, ", ")
	return c
}
