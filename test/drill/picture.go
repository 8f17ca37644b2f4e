package main

import (
	"bytes"
	"fmt"
	"time"
)

// draw returns an SVG of etcd's size in both runs. Their steps take different
// times, so the runs are lined up where the last step begins.
func draw(without, with run) []byte {
	const (
		width, height            = 900, 340 // pixels, as are the next
		left, right, top, bottom = 76, 870, 64, 296
		tickStep, maxTicks       = 10 * time.Second, 12
	)
	var first, last time.Duration
	for _, r := range []run{without, with} {
		first, last = min(first, -r.lastStep), max(last, r.sizes[len(r.sizes)-1].at-r.lastStep)
	}
	x := func(at time.Duration) float64 { return left + (right-left)*float64(at-first)/float64(last-first) }
	y := func(size float64) float64 { return bottom - (bottom-top)*size/(quota*1.1) }

	var svg bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#24292f">`, width, height)
	line(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	line(`<text x="16" y="28" font-size="16" font-weight="bold">The size of etcd during the same %d incidents</text>`, len(steps))
	for size := 0.0; size <= quota; size += quota / 4 {
		line(`<path d="M%d %.1fH%d" stroke="#e6e8eb"/><text x="%d" y="%.1f" text-anchor="end">%.0f MiB</text>`, left, y(size), right, left-8, y(size)+4, size/mib)
	}
	tick := ((last - first) / maxTicks).Truncate(tickStep) + tickStep
	for at := first.Truncate(tick); at <= last; at += tick {
		line(`<text x="%.1f" y="%d" text-anchor="middle">%.0fs</text>`, x(at), bottom+20, at.Seconds())
	}
	line(`<path d="M%d %.1fH%d" stroke="#57606a" stroke-dasharray="6 4"/>`, left, y(quota), right)
	line(`<text x="%d" y="%.1f" fill="#57606a">The quota, at which every write in the cluster fails</text>`, left+8, y(quota)-6)
	line(`<path d="M%.1f %dV%d" stroke="#afb8c1"/>`, x(0), top, bottom)
	line(`<text x="%.1f" y="%.1f" text-anchor="end" fill="#57606a">%s from here</text>`, x(0)-8, y(quota*5/8), steps[len(steps)-1].Name)

	for i, curve := range []struct {
		run
		name, colour string
	}{{without, "without Sluice", "#cf4a3c"}, {with, "with the starting policies", "#1a7f64"}} {
		var points []byte
		for _, s := range curve.sizes {
			points = fmt.Appendf(points, "%.1f,%.1f ", x(s.at-curve.lastStep), y(s.size))
		}
		line(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2.5"/>`, bytes.TrimSpace(points), curve.colour)
		line(`<rect x="%d" y="19" width="9" height="9" fill="%s"/><text x="%d" y="28">%s</text>`, 540+i*140, curve.colour, 555+i*140, curve.name)
	}
	line(`</svg>`)
	return svg.Bytes()
}
