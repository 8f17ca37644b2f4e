package main

import (
	"bytes"
	"fmt"
)

// draw returns an SVG with both sides: how full each flood made etcd, and how much of the ordinary work passed.
func draw(without, with run) []byte {
	const (
		width, left, full, bar = 900, 290, 480, 16 // pixels
		red, green, grey       = "#cf4a3c", "#1a7f64", "#57606a"
	)
	var body bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&body, format+"\n", args...) }
	y := 28
	addBar := func(part float64, colour, label string) {
		line(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%s</text>`,
			left, y, full*part, bar, colour, left+full*max(1, part)+8, y+13, label)
		y += bar + 2
	}

	line(`<text x="16" y="%d" font-size="16" font-weight="bold">Floods: how full etcd gets</text>`, y)
	line(`<rect x="%d" y="19" width="9" height="9" fill="%s"/><text x="%d" y="28">without Sluice</text>`, left, red, left+15)
	line(`<rect x="%d" y="19" width="9" height="9" fill="%s"/><text x="%d" y="28">with the starting policies</text>`, left+130, green, left+145)
	line(`<text x="%d" y="28" text-anchor="middle" fill="%s">the quota</text>`, left+full, grey)
	y += 18
	for i, o := range with.floods {
		line(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+bar+5, o.name)
		addBar(min(1, without.floods[i].fullness), red, fullness(without.floods[i]))
		addBar(min(1, o.fullness), green, fullness(o))
		y += 10
	}
	line(`<path d="M%d 36V%d" stroke="%s" stroke-dasharray="6 4"/>`, left+full, y-6, grey)

	y += 26
	line(`<text x="16" y="%d" font-size="16" font-weight="bold">Ordinary work: how much of it passes</text>`, y)
	y += 16
	for _, o := range with.ordinaryWork {
		passed := float64(o.Passed) / float64(o.Passed+o.Refused+o.Failed)
		line(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+13, o.name)
		addBar(passed, green, fmt.Sprintf("%d%%", int(100*passed)))
		y += 8
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#24292f">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+8, &body)
}

func fullness(o outcome) string {
	if o.Failed > 0 {
		return "full: writes fail"
	}
	return fmt.Sprintf("%.0f%%", 100*o.fullness)
}
