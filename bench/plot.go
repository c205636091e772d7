package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// advantage returns how many times better than its baseline a figure is, and how many times its target asks for.
func (f figure) advantage() (measured, wanted float64) {
	if f.target.upper {
		return 1 / f.ratio(), 1 / f.target.ratio
	}
	return f.ratio(), f.target.ratio
}

// plot draws each figure that has a target as a bar on a logarithmic scale, with a mark at the target.
func plot(sections []*section) []byte {
	const width, left, right, top, line = 980, 430, 70, 56, 22
	const lowest, highest = -1, 3 // powers of ten
	x := func(advantage float64) float64 {
		return left + (width-left-right)*(min(max(math.Log10(advantage), lowest), highest)-lowest)/(highest-lowest)
	}
	var figures []figure
	for _, s := range sections {
		for _, f := range s.figures {
			if f.compared() && f.target.ratio != 0 {
				figures = append(figures, f)
			}
		}
	}
	height := top + line*len(figures) + 10

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`, width, height)
	draw(`<rect width="%d" height="%d" fill="white"/>`, width, height)
	draw(`<text x="%d" y="20" text-anchor="middle" font-size="14">How many times better than the baseline; a mark is the target, and orange misses it</text>`, width/2)
	for power := lowest; power <= highest; power++ {
		value := math.Pow10(power)
		draw(`<path d="M%.1f %dV%d" stroke="#ccc"/>`, x(value), top-6, height-6)
		draw(`<text x="%.1f" y="%d" text-anchor="middle">%s×</text>`, x(value), top-12, rounded(value))
	}
	for i, f := range figures {
		y := top + line*i
		measured, wanted := f.advantage()
		colour := map[bool]string{true: "#2b7bba", false: "#e8822e"}[f.met()]
		draw(`<text x="%d" y="%d" text-anchor="end">%s <tspan fill="#777">· %s</tspan></text>`,
			left-8, y+12, html.EscapeString(f.name), html.EscapeString(f.against.name))
		draw(`<rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/>`, min(x(1), x(measured)), y+1, max(math.Abs(x(measured)-x(1)), 1), colour)
		draw(`<path d="M%.1f %dv20" stroke="black" stroke-width="2"/>`, x(wanted), y-2)
		draw(`<text x="%.1f" y="%d">%s×</text>`, max(x(1), x(measured), x(wanted))+6, y+12, rounded(measured))
	}
	draw(`</svg>`)
	return svg.Bytes()
}
