// Command picture prints the picture of the algorithms: the same bursty traffic through
// each algorithm of the real limiter.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"sluice.dev/sluice/limiter"
)

const (
	seconds, columnsPerSecond = 40, 2
	column                    = time.Second / columnsPerSecond

	left, top, width = 190, 56, 900 // pixels, as are the next
	rowHeight, pitch = 92, 8
	cell             = 7

	admittedColour, refusedColour, sentColour = "#1a7f64", "#e8a39b", "#8c959f"
)

// traffic is a lone request, a burst across the edge of the window that it
// opens, a pause and a steady flood.
func traffic() (arrivals []time.Duration) {
	every := func(from, to float64, gap time.Duration) {
		for at := time.Duration(from * float64(time.Second)); at.Seconds() < to; at += gap {
			arrivals = append(arrivals, at)
		}
	}
	every(0, 0.1, time.Second)
	every(3.5, 6.5, 62500*time.Microsecond)
	every(13, 15, time.Second)
	every(20, 38, 250*time.Millisecond)
	return arrivals
}

func main() {
	const height = top + 5*rowHeight + 30
	fmt.Printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#24292f">`+"\n", width, height)
	fmt.Println(`<rect width="100%" height="100%" fill="#fff"/>`)
	fmt.Println(`<text x="16" y="28" font-size="16" font-weight="bold">The same traffic under a limit of 10 per 5s</text>`)
	for i, key := range [][2]string{{admittedColour, "admitted"}, {refusedColour, "refused"}} {
		fmt.Printf(`<rect x="%d" y="19" width="9" height="9" fill="%s"/><text x="%d" y="28">%s</text>`+"\n", 650+i*100, key[0], 665+i*100, key[1])
	}
	for s := 0; s <= seconds; s += 5 {
		x := left + s*columnsPerSecond*pitch
		fmt.Printf(`<path d="M%d %dV%d" stroke="#e6e8eb"/><text x="%[1]d" y="%[4]d" text-anchor="middle">%[5]ds</text>`+"\n", x, top, height-28, height-12, s)
	}

	sent := newRow(0, "Requests", "a square for each")
	for _, at := range traffic() {
		sent.stack(at, sentColour)
	}
	for i, a := range []struct {
		algorithm   limiter.Algorithm
		name, trait string
	}{
		{limiter.TokenBucket, "TokenBucket", "a burst, then the rate"},
		{limiter.LeakyBucket, "LeakyBucket", "evenly spaced"},
		{limiter.FixedWindow, "FixedWindow", "double across an edge"},
		{limiter.SlidingWindow, "SlidingWindow", "never 11 in any 5s"},
	} {
		if err := newRow(i+1, a.name, a.trait).draw(a.algorithm); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("</svg>")
}

// A row stacks a square for each request on its baseline.
type row struct {
	baseline int
	heights  map[int]int
}

func newRow(index int, name, trait string) *row {
	r := &row{baseline: top + (index+1)*rowHeight - 6, heights: map[int]int{}}
	fmt.Printf(`<path d="M16 %dH%d" stroke="#afb8c1"/>`+"\n", r.baseline, left+seconds*columnsPerSecond*pitch)
	fmt.Printf(`<text x="16" y="%d" font-weight="bold">%s</text><text x="16" y="%d" fill="#57606a">%s</text>`+"\n", r.baseline-28, name, r.baseline-10, trait)
	return r
}

func (r *row) stack(at time.Duration, colour string) {
	x := int(at / column)
	r.heights[x]++
	fmt.Printf(`<rect x="%d" y="%d" width="%d" height="%[3]d" fill="%s"/>`+"\n", left+x*pitch, r.baseline-r.heights[x]*pitch, cell, colour)
}

func (r *row) draw(algorithm limiter.Algorithm) error {
	var now time.Duration
	store := limiter.NewMemory(limiter.MemoryOptions{Now: func() time.Time { return time.Unix(0, 0).Add(now) }})
	checks := []limiter.Check{{Limit: limiter.Limit{Algorithm: algorithm, Requests: 10, Period: 5 * time.Second, MaxDelay: time.Second}}}
	var refused []time.Duration
	for _, now = range traffic() {
		verdict, err := store.Take(context.Background(), checks, 1)
		if err != nil {
			return err
		}
		if verdict.Admitted() {
			r.stack(now+verdict.Delay, admittedColour)
		} else {
			refused = append(refused, now)
		}
	}
	for _, at := range refused {
		r.stack(at, refusedColour)
	}
	return nil
}
