package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
)

// kafkaSuite has the broker in this process, and each load in a new one. They share the cores.
func kafkaSuite(s *session) {
	const partitions, rounds = 8, 3
	rows := s.rows / 4
	c, path := newDataset(rows), filepath.Join(s.folder(), "videos.jsonl")
	writeFile(path, c.stream(rows, 100_000))
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "plain", "lz4")))
	defer cluster.Close()
	broker := cluster.ListenAddrs()[0]
	produce(s, broker, "plain", path, kgo.NoCompression())
	produce(s, broker, "lz4", path, kgo.Lz4Compression())

	load := func(phase, input string, spec table.Spec) loadResult {
		t := s.create(spec)
		check(t.lake.Close())
		result := inChild[loadResult](s, task{Load: &loadRun{t.dir, input, s.profile, phase}})
		s.openReadOnly(t.dir).verify(table.Query{Columns: twoColumns}, c.totals())
		return result
	}
	for _, w := range []struct {
		name, topic string
		spec        table.Spec
		target      target
	}{
		{"", "plain", keylessSpec(), atMost(1.5)},
		{", compressed with LZ4", "lz4", keylessSpec(), target{}},
		{", with a key", "plain", videosSpec(), atMost(1.5)},
	} {
		var fromTopic, fromFile loadResults
		for range min(s.scaled(4*rounds, 1), rounds) {
			phase := fmt.Sprint(w.topic, len(w.spec.Key))
			fromFile = append(fromFile, load("file-"+phase, path, w.spec))
			fromTopic = append(fromTopic, load("topic-"+phase, "kafka://"+broker+"/"+w.topic, w.spec))
		}
		s.compare(fmt.Sprintf("%d JSON messages%s", rows, w.name), took(fromTopic.median().Took), baseline{"a file, in one commit", took(fromFile.median().Took)}, w.target)
		s.compare("its CPU time, without the broker's", took(fromTopic.median().CPU), baseline{"the file's", took(fromFile.median().CPU)}, target{})
	}
	s.report("only fetching the messages, with a bare client", took(s.best("fetch", func() { fetch(s, broker, "plain", rows) })))
}

// fetch reads so many messages of a topic, and drops them.
func fetch(s *session, broker, topic string, messages int) {
	client := must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic)))
	defer client.Close()
	for messages > 0 {
		fetches := client.PollFetches(s.ctx)
		check(fetches.Err())
		messages -= fetches.NumRecords()
	}
}

// produce sends each line of a file as a message.
func produce(s *session, broker, topic, path string, codec kgo.CompressionCodec) {
	client := must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codec)))
	defer client.Close()
	failures := kgo.AbortingFirstErrPromise(client)
	for line := range bytes.Lines(must(os.ReadFile(path))) {
		client.Produce(s.ctx, kgo.SliceRecord(bytes.TrimSpace(line)), failures.Promise())
	}
	check(failures.Err())
}

// loadRun writes a file or a topic into the videos of a lake, as the tarn command would.
type loadRun struct{ Dir, Input, Profile, Phase string }

type loadResult struct{ Took, CPU time.Duration }

type loadResults []loadResult

func (all loadResults) median() loadResult {
	return slices.SortedFunc(slices.Values(all), func(a, b loadResult) int { return cmp.Compare(a.Took, b.Took) })[len(all)/2]
}

func (r *loadRun) run(s *session) (result loadResult) {
	debug.SetMemoryLimit(memoryLimit(1 << 30))
	lake := must(table.Open(r.Dir, table.Options{}))
	t := &benchTable{Table: must(lake.Table(s.ctx, "videos")), s: s}
	s.profile = r.Profile
	s.profiled("kafka-"+r.Phase, func() {
		result.Took = elapsed(func() {
			if strings.HasPrefix(r.Input, "kafka://") {
				check(kafka.Write(s.ctx, lake, "videos", r.Input, kafka.Options{Once: true}))
			} else {
				t.load(r.Input)
			}
		})
	})
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	result.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	check(lake.Close())
	return result
}
