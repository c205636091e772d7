package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// quantity is a measurement. The zero value is one that was not taken.
type quantity struct {
	value float64
	unit  unit
}

type unit uint8

const (
	inSeconds unit = iota + 1
	inBytes
	perSecond
	plain
)

func took(d time.Duration) quantity { return quantity{d.Seconds(), inSeconds} }
func size(bytes int64) quantity     { return quantity{float64(bytes), inBytes} }
func number[T int | int64 | float64](n T) quantity {
	return quantity{float64(n), plain}
}

func rate(n int, d time.Duration) quantity { return quantity{float64(n) / d.Seconds(), perSecond} }

func (q quantity) String() string {
	switch q.unit {
	case inSeconds:
		return withPrefix(q.value*1e6, 1000, " µs", " ms", " s")
	case inBytes:
		return withPrefix(q.value, 1024, " B", " KiB", " MiB", " GiB")
	case perSecond:
		return withPrefix(q.value, 1000, "/s", "k/s", "M/s")
	case plain:
		return rounded(q.value)
	default:
		return ""
	}
}

func withPrefix(value, step float64, units ...string) string {
	for value >= step && len(units) > 1 {
		value, units = value/step, units[1:]
	}
	return rounded(value) + units[0]
}

// rounded keeps three digits, or all those before the point.
func rounded(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

// baseline is what a figure is compared with.
type baseline struct {
	name string
	quantity
}

// target bounds the ratio of a figure to its baseline. The zero value is no target.
type target struct {
	ratio float64
	upper bool
}

func atLeast(ratio float64) target { return target{ratio, false} }
func atMost(ratio float64) target  { return target{ratio, true} }

func (t target) String() string {
	switch {
	case t.ratio == 0:
		return ""
	case t.upper:
		return fmt.Sprintf("≤ %s×", rounded(t.ratio))
	default:
		return fmt.Sprintf("≥ %s×", rounded(t.ratio))
	}
}

// figure is one line of a report.
type figure struct {
	name string
	quantity
	against baseline
	target  target
}

func (f figure) compared() bool { return f.against.value > 0 }
func (f figure) ratio() float64 { return f.value / f.against.value }

func (f figure) met() bool {
	if f.target.upper {
		return f.ratio() <= f.target.ratio
	}
	return f.ratio() >= f.target.ratio
}

func (f figure) cells() []string {
	if !f.compared() {
		return []string{f.name, f.String(), f.against.name, "", "", f.target.String(), ""}
	}
	verdict := ""
	if f.target.ratio != 0 {
		verdict = map[bool]string{true: "met", false: "MISSED"}[f.met()]
	}
	return []string{f.name, f.String(), f.against.name, f.against.String(), rounded(f.ratio()) + "×", f.target.String(), verdict}
}

// section is what one suite measured.
type section struct {
	title   string
	figures []figure
	details [][]string // a further table, with its header, if the suite has one
}

func (s *section) report(name string, q quantity) { s.compare(name, q, baseline{}, target{}) }

func (s *section) compare(name string, q quantity, against baseline, t target) {
	s.figures = append(s.figures, figure{name, q, against, t})
}

func (s *section) detail(name string, row ...quantity) {
	cells := []string{name}
	for _, q := range row {
		cells = append(cells, q.String())
	}
	s.details = append(s.details, cells)
}

// printer writes a report as aligned text or as Markdown.
type printer struct {
	out      io.Writer
	markdown bool
}

func (p printer) preamble(rows int) {
	processor := cmp.Or(procField("/proc/cpuinfo", "model name"), "an unknown processor")
	fmt.Fprintf(p.out, "%d rows; %d cores of %s; %s/%s; %s\n", rows, runtime.GOMAXPROCS(0), processor, runtime.GOOS, runtime.GOARCH, runtime.Version())
	if rows != fullRows {
		fmt.Fprintf(p.out, "The targets are set for %d rows.\n", fullRows)
	}
}

func (p printer) section(s *section) {
	if p.markdown {
		fmt.Fprintf(p.out, "\n### %s\n", s.title)
	} else {
		fmt.Fprintf(p.out, "\n== %s\n", s.title)
	}
	p.table(s.details)
	rows := [][]string{{"", "tarn", "against", "", "ratio", "target", ""}}
	for _, f := range s.figures {
		rows = append(rows, f.cells())
	}
	p.table(rows)
}

// table prints rows under a header, or nothing if there are none.
func (p printer) table(rows [][]string) {
	if len(rows) < 2 {
		return
	}
	fmt.Fprintln(p.out)
	if p.markdown {
		for i, row := range rows {
			fmt.Fprintf(p.out, "| %s |\n", strings.Join(row, " | "))
			if i == 0 {
				fmt.Fprintf(p.out, "|%s\n", strings.Repeat("---|", len(row)))
			}
		}
		return
	}
	aligned := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	aligned.Flush()
}
