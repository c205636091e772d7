package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
)

// description lays out what describe says of a table.
type description command.Description

const defaultGroup = "default"

func (a *app) describeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "describe TABLE",
		SuggestFor: []string{"schema", "info", "status"},
		Short:      "Show a table's columns, settings, buckets and health",
		Example: `  tarn describe videos
  tarn describe videos --json`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one line of JSON")
	cmd.RunE = a.onLake(reading, func(ctx context.Context, lake *table.Lake, args []string) error {
		d, err := command.Describe(ctx, lake, args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, d)
		}
		_, err = io.WriteString(a.stdout, description(d).text())
		return err
	})
	return cmd
}

// text lays a description out for people.
func (d description) text() string {
	if d.Query != "" {
		var query [][]string
		for line := range strings.Lines(d.Query) {
			query = append(query, []string{strings.TrimRight(strings.ReplaceAll(line, "\t", "    "), "\r\n")})
		}
		return paragraph(fmt.Sprintf("Plain view %s, with the columns that it had at %s", d.Table, d.Time.Format(time.RFC3339)), mapSlice(d.Columns, d.columnLine)) +
			"\n" + paragraph("Query", query)
	}
	kind := "Table"
	if d.View {
		kind = "View"
	}
	var settings [][]string
	for _, name := range slices.Sorted(maps.Keys(d.Settings)) {
		settings = append(settings, []string{name, cmp.Or(d.Settings[name], "-")})
	}
	layout := fmt.Sprintf("Index %s, %s", d.Index, count(d.Buckets, "bucket"))
	if len(d.PartitionBy) > 0 {
		layout += " in " + count(d.Partitions, "partition")
	}
	var sources string
	if r := d.Replica; r.URL != "" {
		sources = "\n" + paragraph("Replica of "+r.URL, replicaLines(r))
	}
	if m := d.Mirror; m != nil {
		sources = "\n" + paragraph(fmt.Sprintf("Mirror %s of %s", m.Name, m.Source), mirrorLines(m))
	}
	for _, t := range d.Topics {
		sources += "\n" + paragraph(fmt.Sprintf("Stream %s of %s", t.Stream, t.Source), topicLines(t))
	}
	return paragraph(fmt.Sprintf("%s %s at commit %d, %s", kind, d.Table, d.Commit, d.Time.Format(time.RFC3339)), mapSlice(d.Columns, d.columnLine)) + sources +
		"\n" + paragraph(layout, drawBuckets(d.FileGroups)) +
		"\n" + paragraph("Health", d.health()) +
		"\n" + paragraph("Settings", settings)
}

// paragraph returns a heading and, indented below it, lines of aligned cells.
func paragraph(heading string, lines [][]string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, cells := range lines {
		fmt.Fprintf(w, "  %s\n", strings.Join(mapSlice(cells, func(cell string) string { return printable(cell, "") }), "\t"))
	}
	_ = w.Flush() // a builder takes everything
	text := printable(heading, "") + "\n"
	for line := range strings.Lines(b.String()) {
		text += strings.TrimRight(line, " \n") + "\n"
	}
	return text
}

func (d description) columnLine(c command.Column) []string {
	var roles []string
	add := func(has bool, role string) {
		if has {
			roles = append(roles, role)
		}
	}
	add(slices.Contains(d.Key, c.Name), "key")
	add(slices.Contains(d.PartitionBy, c.Name), "partition")
	for _, period := range []string{"hour", "day", "month", "year"} {
		add(slices.Contains(d.PartitionBy, period+"("+c.Name+")"), "partition by "+period)
	}
	add(c.Group != "" && c.Group != defaultGroup, "group "+c.Group)
	add(c.Orders, "ordering")
	add(c.Aggregate != "", c.Aggregate)
	if c.Default != nil {
		value := *c.Default
		if _, err := strconv.ParseFloat(value, 64); c.Type == "string" || err != nil && c.Type != "bool" {
			value = "'" + strings.ReplaceAll(value, "'", "''") + "'"
		}
		roles = append(roles, "default "+value)
	}
	return []string{c.Name, c.Type, strings.Join(roles, ", ")}
}

func (d description) health() [][]string {
	lines := [][]string{
		{"live", filesText(d.Description)},
		{"history", fmt.Sprintf("%s, back to commit %d", bytesText(d.HistoryBytes), d.Oldest)},
	}
	for _, h := range d.Holders {
		lines = append(lines, []string{"", holderText(h)})
	}
	if p := d.Publication; p != (table.Publication{}) {
		lines = append(lines, []string{"published", fmt.Sprintf("%s in %s, for %s up to commit %d",
			bytesText(p.Bytes), count(p.Files, "more file"), count(p.Snapshots, "snapshot"), p.Commit)})
	}
	for _, location := range d.IcebergLocations {
		lines = append(lines, []string{"iceberg", location})
	}
	for _, r := range d.Remotes {
		lines = append(lines, remoteLines(r)...)
	}
	lines = append(lines, []string{"maintenance", count(d.PendingPlans, "plan") + " pending"})
	for _, w := range d.Workers {
		lines = append(lines, []string{"", workerText(w)})
	}
	if d.LastError != "" {
		lines = append(lines, []string{"", "last failed: " + d.LastError})
	}
	if d.Delay > 0 {
		lines = append(lines, []string{"", fmt.Sprintf("writers are held back %s a commit, because compaction is behind", d.Delay)})
	}
	for _, s := range d.Streams {
		last := "has not committed"
		if !s.Time.IsZero() {
			last = fmt.Sprintf("last wrote %s ago, at %s", count(s.Lag, "commit"), s.Time.Format(time.RFC3339))
		}
		if s.Prepared > 0 {
			last += ", " + count(s.Prepared, "epoch") + " prepared"
		}
		lines = append(lines, []string{"stream " + s.Name, last})
	}
	for _, c := range d.Consumers {
		lines = append(lines, []string{"consumer " + c.Name, fmt.Sprintf("at commit %d, %s behind", c.Position, count(c.Lag, "commit"))})
	}
	return lines
}

func remoteLines(r table.Remote) [][]string {
	state := "up to date"
	if r.Lag > 0 {
		state = fmt.Sprintf("%s behind, since %s", r.Lag.Round(100*time.Millisecond), r.BehindSince.Format(time.RFC3339))
	}
	switch {
	case r.Fenced:
		state += "; this lake is fenced"
	case !r.Shipping:
		state += "; nothing is shipping"
	}
	lines := [][]string{{"remote", r.URL + ", " + state}}
	if r.PurgePending {
		lines = append(lines, []string{"", "a purge is pending: it has erased rows until the lake is next shipped"})
	}
	if r.LastError != "" {
		lines = append(lines, []string{"", "last failed: " + r.LastError})
	}
	return lines
}

func workerText(w table.Worker) string {
	process := "another process"
	if w.PID != 0 {
		process = fmt.Sprintf("process %d (%s)", w.PID, w.Program)
	}
	doing := map[string]string{"fold": "compacting", "merge": "merging log blocks", "publish": "publishing", "refresh": "refreshing"}[w.Task]
	if w.Idle > 0 {
		return fmt.Sprintf("%s was stopped %s ago while %s; resume it (fg, or kill -CONT) or end it", process, w.Idle.Round(time.Second), doing)
	}
	return process + " is " + doing
}

const (
	mostBucketsDrawn = 16
	bucketBarWidth   = 24
)

// drawBuckets draws a bar for each bucket, to one scale. Of many it draws those with the most log blocks.
func drawBuckets(fileGroups []table.FileGroup) (lines [][]string) {
	drawn := fileGroups
	if len(fileGroups) > mostBucketsDrawn {
		drawn = slices.SortedStableFunc(slices.Values(fileGroups), func(a, b table.FileGroup) int {
			return cmp.Or(cmp.Compare(b.LogBlocks, a.LogBlocks), cmp.Compare(b.BaseBytes, a.BaseBytes))
		})[:mostBucketsDrawn]
	}
	largest := int64(1)
	for _, g := range drawn {
		largest = max(largest, g.BaseBytes+g.LogBytes)
	}
	bar := func(mark string, bytes int64) string { // whatever is there shows
		return strings.Repeat(mark, int(max(bytes*bucketBarWidth/largest, min(bytes, 1))))
	}
	for _, g := range drawn {
		logs := ""
		if g.LogBlocks > 0 {
			logs = fmt.Sprintf("░ %s in %s", bytesText(g.LogBytes), count(g.LogBlocks, "log block"))
		}
		name := strings.TrimSpace(g.Partition + " " + g.Bucket)
		lines = append(lines, []string{name, bar("█", g.BaseBytes) + bar("░", g.LogBytes), "█ " + bytesText(g.BaseBytes) + " base", logs})
	}
	if rest := len(fileGroups) - len(drawn); rest > 0 {
		lines = append(lines, []string{fmt.Sprintf("and %d more, none with more log blocks", rest)})
	}
	return lines
}
