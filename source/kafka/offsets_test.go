package kafka_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
)

var defaults kafka.Options

func TestEachRunGoesOnFromTheLast(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.catchUp(defaults)
	f.send(0, ids(1, 2)...)
	f.send(2, ids(3)...)
	inOneCommit := table.LoaderOptions{EveryRows: 100}
	f.catchUp(kafka.Options{Loader: inOneCommit}, ids(1, 2, 3)...)
	f.catchUp(defaults, ids(1, 2, 3)...)
	f.growTo(4)
	f.send(3, ids(4)...)
	f.send(0, ids(5)...)
	f.catchUp(kafka.Options{StartAtEnd: true, Loader: inOneCommit}, ids(1, 2, 3, 4, 5)...)

	for partition, want := range []int64{3, 0, 1, 1} {
		if got := f.cluster.GroupInfo("tarn-t-kafka-events").Commits[topic][int32(partition)].Offset; got != want {
			t.Errorf("the group has offset %d of partition %d, not %d", got, partition, want)
		}
	}
	if d, err := f.table("t").Describe(t.Context()); err != nil || d.Commit != 2 {
		t.Errorf("the table is at commit %d (%v), though only two runs had rows", d.Commit, err)
	}
}

func TestANewStreamStartsWhereItIsTold(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	noon := time.Now().Add(-time.Hour).Truncate(time.Second)
	for i, r := range records(0, ids(1, 2, 3)...) {
		r.Timestamp = noon.Add(time.Duration(i) * time.Second)
		f.produce(r)
	}
	f.produce(&kgo.Record{Partition: 1, Value: []byte(`{"id":0}`), Timestamp: noon})
	f.catchUp(kafka.Options{Stream: "end", StartAtEnd: true})
	f.catchUp(kafka.Options{Stream: "future", Start: noon.Add(48 * time.Hour)})
	f.catchUp(kafka.Options{Stream: "time", Start: noon.Add(time.Microsecond)}, ids(2, 3)...)
	f.send(1, ids(4)...)
	f.catchUp(kafka.Options{Stream: "end", StartAtEnd: true}, ids(2, 3, 4)...)
	f.must(f.cluster.DeleteRecords(topic, 0, 2))
	f.catchUp(defaults, ids(2, 3, 4, 0, 3, 4)...)
}

func TestOnlyCommittedMessagesAreRead(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.begin("a", ids(1)...)(kgo.TryCommit)
	f.catchUp(defaults, ids(1)...)
	f.begin("b", ids(2)...)(kgo.TryAbort)
	f.catchUp(defaults, ids(1)...)

	// The open transaction hides the marker of the aborted one before it.
	aborted, open := f.begin("c", ids(3)...), f.begin("d", ids(4)...)
	aborted(kgo.TryAbort)
	f.send(0, ids(5)...)
	f.catchUp(defaults, ids(1)...)
	f.must(f.hasSaid("partition 0 has an open transaction at offset 5"))
	if s := f.status(); s.Lag != 0 || s.Partitions[0].Offset != 5 {
		t.Errorf("the status is %+v", s)
	}
	open(kgo.TryCommit)
	f.catchUp(defaults, ids(1, 4, 5)...)
}

func TestOnceEndsPastAGapWhileAnotherPartitionIsBusy(t *testing.T) {
	f := newFixture(t, "id int64", keyedBy("id"))
	aborted := f.begin("a", ids(1)...)
	f.begin("b", ids(2)...)
	aborted(kgo.TryAbort)
	f.send(1, ids(3)...)
	ended := make(chan error)
	go func() { ended <- f.once(defaults) }()
	for {
		select {
		case err := <-ended:
			f.must(cmp.Or(err, f.has("t", ids(3)...)))
			return
		case <-time.After(5 * time.Millisecond):
			f.send(1, ids(3)...)
		}
	}
}

func TestOnceEndsPastCompactedOffsets(t *testing.T) {
	f := newFixture(t, "id int64", keyedBy("id"))
	f.must(f.cluster.DeleteTopic(topic))
	f.must(f.cluster.CreateTopic(topic, 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "0"}))
	for _, r := range []*kgo.Record{keyed("1", `{"id":-1}`), keyed("2", `{"id":2}`), keyed("1", `{"id":1}`), keyed("2", `{"id":-2}`), tombstone("2")} {
		r.Timestamp = time.Now().Add(-time.Minute)
		f.produce(r)
	}
	f.begin("a", ids(3)...)(kgo.TryAbort)
	f.cluster.Compact()
	f.catchUp(defaults, ids(1)...)
	f.produce(keyed("4", `{"id":4}`))
	f.catchUp(defaults, ids(1, 4)...)
}

func TestOnceEndsWhereTheBrokerHasNothingForTheLastOffsets(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.send(0, ids(1)...)
	f.catchUp(defaults, ids(1)...)
	f.send(0, ids(2)...)
	var hidden atomic.Bool
	f.cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.cluster.KeepControl()
		response, p := request.ResponseKind().(*kmsg.FetchResponse), kmsg.NewFetchResponseTopicPartition()
		p.HighWatermark, p.LastStableOffset = 2, 2
		for _, asked := range request.(*kmsg.FetchRequest).Topics {
			if asked.Partitions[0].Partition == 0 {
				response.Topics = append(response.Topics, kmsg.FetchResponseTopic{Topic: topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}})
			}
		}
		time.Sleep(5 * time.Millisecond)
		return response, nil, hidden.Load()
	})
	hidden.Store(true)
	f.catchUp(defaults, ids(1)...)
	f.must(f.hasSaid("the broker sends nothing for offsets 1 to 1 of partition 0"))
	hidden.Store(false) // so the offset must not have moved
	f.catchUp(defaults, ids(1, 2)...)
}

func TestARunningStreamNoticesPartitionsLeadersAndColumns(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	r := f.start(defaults)
	f.send(0, ids(1)...)
	f.comesToHave(ids(1)...)
	f.growTo(5)
	f.cluster.ShufflePartitionLeaders()
	f.send(4, ids(2)...)
	f.send(0, ids(3)...)
	f.comesToHave(ids(1, 2, 3)...)

	added, err := table.ParseSchema("n int32")
	f.must(err)
	_, err = f.table("t").Alter(t.Context(), table.AddColumn(added.Field(0), ""))
	f.must(err)
	f.send(1, `{"id":4,"n":7}`)
	f.comesToHave(`{"id":1,"n":null}`, `{"id":2,"n":null}`, `{"id":3,"n":null}`, `{"id":4,"n":7}`)
	r.stop()
	f.must(r.wait())
	if s := f.status(); s.Running || s.Error != "" || len(s.Partitions) != 5 {
		t.Errorf("the status is %+v", s)
	}
}

func TestLagCountsWhatIsNotCommittedAndStoppingCommitsIt(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	r := f.start(kafka.Options{Loader: table.LoaderOptions{EveryRows: 3}})
	f.send(1, ids(1, 2, 3, 4, 5)...)
	f.comesToHave(ids(1, 2, 3)...)
	f.eventually(func() error {
		if s := f.status(); !s.Running || s.Lag != 2 || s.Partitions[1].Offset != 3 {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
	var page strings.Builder
	f.must(source.WriteMetrics(t.Context(), f.lake, &page))
	for _, want := range []string{`tarn_kafka_up{table="t",stream="kafka-events"} 1`, `tarn_kafka_lag{table="t",stream="kafka-events",partition="1"} 2`} {
		if !slices.Contains(strings.Split(page.String(), "\n"), want) {
			t.Errorf("the metrics lack %s:\n%s", want, &page)
		}
	}
	r.stop()
	f.must(r.wait())
	f.must(f.has("t", ids(1, 2, 3, 4, 5)...))
	f.must(f.table("t").DropStream(t.Context(), "kafka-events"))
	if s := f.status(); s.Stream != "" {
		t.Errorf("a dropped stream has the status %+v", s)
	}
}

func TestASecondReaderFencesAnIdleOneAndAMistakenOneDoesNot(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	first := f.start(defaults)
	f.send(0, ids(1)...)
	f.comesToHave(ids(1)...)
	mistaken := defaults
	mistaken.Columns.Offset = "ofset"
	f.fails(f.once(mistaken), table.ErrInvalid, `--offset-column: the table has no column "ofset"`)
	f.fails(kafka.Write(t.Context(), f.lake, "t", f.url+"2", kafka.Options{Stream: "kafka-events"}), table.ErrInvalid, "reads the topic events")
	f.send(0, ids(2)...)
	f.comesToHave(ids(1, 2)...)
	f.catchUp(defaults, ids(1, 2)...)
	f.fails(first.wait(), table.ErrFenced)
}

func TestMessagesThatCompressWellAreFetchedAFewAtATime(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.producer = f.client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	padded := `{"id":1` + strings.Repeat(" ", 500_000) + "}"
	f.send(0, padded, padded)
	var most atomic.Int32
	f.cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		most.Store(max(most.Load(), request.(*kmsg.FetchRequest).MaxBytes))
		return nil, nil, false
	})
	f.start(defaults)
	f.comesToHave(ids(1, 1)...)
	f.send(0, padded)
	f.comesToHave(ids(1, 1, 1)...)
	if most.Load() == 0 || most.Load() > 64<<10 {
		t.Errorf("a fetch asked for %d bytes", most.Load())
	}
}

func TestThousandsOfPartitions(t *testing.T) {
	f := newFixture(t, "id int64", table.Spec{})
	f.growTo(3000)
	var all []*kgo.Record
	var want []string
	for p := 0; p < 3000; p += 7 {
		all, want = append(all, records(int32(p), ids(p)...)...), append(want, ids(p)...)
	}
	f.produce(all...)
	f.catchUp(defaults, want...)
	f.send(2999, ids(-1)...)
	f.catchUp(defaults, append(want, ids(-1)...)...)
}
