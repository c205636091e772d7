package source

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/table"
)

// metric is a figure that each of some things has.
type metric[T any] struct {
	name, kind, help string
	value            func(T) float64
}

func up(running bool, failure string) float64 {
	if running && failure == "" {
		return 1
	}
	return 0
}

var mirrorMetrics = []metric[Status]{
	{"mirror_up", "gauge", "1 if the mirror is running and connected.", func(s Status) float64 { return up(s.Running, s.Error) }},
	{"mirror_lag_seconds", "gauge", "How far the lake is behind the source.", func(s Status) float64 { return s.Lag.Seconds() }},
	{"mirror_retained_bytes", "gauge", "The log that the source keeps for the mirror.", func(s Status) float64 { return float64(s.RetainedBytes) }},
	{"mirror_copied_rows_total", "counter", "Rows that were copied.", func(s Status) float64 { return float64(s.CopiedRows) }},
	{"mirror_changes_total", "counter", "Rows that came from the log.", func(s Status) float64 { return float64(s.Changes) }},
	{"mirror_tables", "gauge", "Tables that the mirror keeps.", func(s Status) float64 { return float64(len(s.Tables)) }},
	{"mirror_copying_tables", "gauge", "Tables that are being copied, or wait to be.", func(s Status) float64 { return float64(s.Copying) }},
}

var topicMetrics = []metric[TopicStatus]{
	{"kafka_up", "gauge", "1 if the stream is reading its topic.", func(s TopicStatus) float64 { return up(s.Running, s.Error) }},
}

var partitionMetrics = []metric[PartitionStatus]{
	{"kafka_lag", "gauge", "The offsets of a partition that the table has yet to take.", func(p PartitionStatus) float64 { return float64(p.Lag) }},
	{"kafka_offset", "gauge", "The next offset of a partition that the table will take.", func(p PartitionStatus) float64 { return float64(p.Offset) }},
}

// writeFamilies writes each metric of each thing, with the labels of that thing's index.
func writeFamilies[T any](page *strings.Builder, metrics []metric[T], things []T, labels []string) {
	if len(things) == 0 {
		return
	}
	for _, m := range metrics {
		fmt.Fprintf(page, "# HELP tarn_%s %s\n# TYPE tarn_%[1]s %[3]s\n", m.name, m.help, m.kind)
		for i, thing := range things {
			fmt.Fprintf(page, "tarn_%s{%s} %s\n", m.name, labels[i], strconv.FormatFloat(m.value(thing), 'f', -1, 64))
		}
	}
}

// label quotes a name, which has no control characters, as Prometheus does.
func label(name, value string) string {
	return name + `="` + strings.ReplaceAll(strings.ReplaceAll(value, `\`, `\\`), `"`, `\"`) + `"`
}

// WriteMetrics writes the status of a lake's mirrors and topics in Prometheus's text format, to follow [table.Lake.WriteMetrics].
func WriteMetrics(ctx context.Context, lake *table.Lake, w io.Writer) error {
	if _, ok := lake.Replica(); ok { // only the writer knows how its sources are doing
		return nil
	}
	mirrors, err := Mirrors(ctx, lake)
	if err != nil {
		return err
	}
	topics, err := Topics(ctx, lake)
	if err != nil {
		return err
	}
	var ofMirrors, ofTopics, ofPartitions []string
	var partitions []PartitionStatus
	for _, m := range mirrors {
		ofMirrors = append(ofMirrors, label("mirror", m.Name))
	}
	for _, t := range topics {
		labels := label("table", t.Table) + "," + label("stream", t.Stream)
		ofTopics, partitions = append(ofTopics, labels), append(partitions, t.Partitions...)
		for _, p := range t.Partitions {
			ofPartitions = append(ofPartitions, labels+","+label("partition", strconv.Itoa(p.Partition)))
		}
	}
	var page strings.Builder
	writeFamilies(&page, mirrorMetrics, mirrors, ofMirrors)
	writeFamilies(&page, topicMetrics, topics, ofTopics)
	writeFamilies(&page, partitionMetrics, partitions, ofPartitions)
	_, err = io.WriteString(w, page.String())
	return err
}
