package core

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// latencyBounds are the upper ends of a histogram's buckets, in seconds.
var latencyBounds = [...]float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60}

// Meter counts and times one kind of request.
type Meter struct {
	mu       sync.Mutex
	outcomes map[string]int64
	buckets  [len(latencyBounds) + 1]int64
	seconds  float64
}

// Observe counts a request that has ended. Its outcome is one of a few words, such as a status or an SQLSTATE.
func (m *Meter) Observe(start time.Time, outcome string) {
	seconds := time.Since(start).Seconds()
	bucket, _ := slices.BinarySearch(latencyBounds[:], seconds)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outcomes[outcome]++
	m.buckets[bucket]++
	m.seconds += seconds
}

type meters struct {
	mu       sync.Mutex
	byLabels map[string]*Meter
}

// Meter returns the meter of a kind of request, for the caller to keep.
func (c *Core) Meter(protocol, request string) *Meter {
	labels := fmt.Sprintf("protocol=%q,request=%q", protocol, request)
	c.meters.mu.Lock()
	defer c.meters.mu.Unlock()
	if c.meters.byLabels == nil {
		c.meters.byLabels = map[string]*Meter{}
	}
	if c.meters.byLabels[labels] == nil {
		c.meters.byLabels[labels] = &Meter{outcomes: map[string]int64{}}
	}
	return c.meters.byLabels[labels]
}

// WriteMetrics writes the meters and the count of connections in Prometheus's text format.
func (c *Core) WriteMetrics(w io.Writer) error {
	counts := metric("connections", "gauge", "Clients that are connected.")
	fmt.Fprintf(counts, "tarn_connections %d\n", c.connections.Load())
	refused := metric("connections_refused_total", "counter", "Connections beyond the limit.")
	fmt.Fprintf(refused, "tarn_connections_refused_total %d\n", c.refused.Load())
	requests := metric("requests_total", "counter", "Requests that have ended.")
	latencies := metric("request_seconds", "histogram", "The time from a request to the end of its reply.")

	c.meters.mu.Lock()
	for _, labels := range slices.Sorted(maps.Keys(c.meters.byLabels)) {
		c.meters.byLabels[labels].write(labels, requests, latencies)
	}
	c.meters.mu.Unlock()
	_, err := io.Copy(w, io.MultiReader(counts, refused, requests, latencies))
	return err
}

func metric(name, kind, help string) *bytes.Buffer {
	return bytes.NewBuffer(fmt.Appendf(nil, "# HELP tarn_%s %s\n# TYPE tarn_%[1]s %[3]s\n", name, help, kind))
}

func (m *Meter) write(labels string, requests, latencies *bytes.Buffer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.outcomes) == 0 {
		return
	}
	for _, outcome := range slices.Sorted(maps.Keys(m.outcomes)) {
		fmt.Fprintf(requests, "tarn_requests_total{%s,outcome=%q} %d\n", labels, outcome, m.outcomes[outcome])
	}
	var count int64
	for i, n := range m.buckets {
		count += n
		bound := "+Inf"
		if i < len(latencyBounds) {
			bound = fmt.Sprint(latencyBounds[i])
		}
		fmt.Fprintf(latencies, "tarn_request_seconds_bucket{%s,le=%q} %d\n", labels, bound, count)
	}
	fmt.Fprintf(latencies, "tarn_request_seconds_sum{%s} %g\ntarn_request_seconds_count{%[1]s} %[3]d\n", labels, m.seconds, count)
}
