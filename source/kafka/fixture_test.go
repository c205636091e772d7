package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// childVariable makes the test's program a consumer, for a lake's folder and a URL with a line break between them. It prints
// a dot for each commit of rows.
const childVariable = "TARN_KAFKA_CHILD"

func TestMain(m *testing.M) {
	dir, url, isChild := strings.Cut(os.Getenv(childVariable), "\n")
	if !isChild {
		os.Exit(m.Run())
	}
	lake, err := table.Open(dir, table.Options{})
	if err == nil {
		err = errors.Join(kafka.Write(context.Background(), lake, "t", url, kafka.Options{
			Columns: format.MessageColumns{Partition: "p", Offset: "o"},
			Loader:  table.LoaderOptions{Every: 10 * time.Millisecond, OnCommit: func(c table.Commit) { fmt.Print(strings.Repeat(".", min(int(c.Rows), 1))) }},
		}), lake.Close())
	}
	if errors.Is(err, table.ErrFenced) {
		os.Exit(3)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

const topic = "events"

// fixture is a cluster with a topic, and a lake with a table "t".
type fixture struct {
	*testing.T
	cluster  *kfake.Cluster
	producer *kgo.Client
	dir, url string
	lake     *table.Lake

	mu   sync.Mutex
	said []string
}

// newFixture gives the topic three partitions.
func newFixture(t *testing.T, columns string, spec table.Spec, options ...kfake.Opt) *fixture {
	t.Parallel()
	f := &fixture{T: t, dir: t.TempDir()}
	f.startCluster(append(options, kfake.SeedTopics(3, topic))...)
	var err error
	f.lake, err = table.Open(f.dir, table.Options{})
	f.must(err)
	t.Cleanup(func() { f.must(f.lake.Close()) })
	f.create("t", columns, spec)
	return f
}

func keyedBy(key ...string) table.Spec { return table.Spec{Key: key} }

func (f *fixture) startCluster(options ...kfake.Opt) {
	var err error
	f.cluster, err = kfake.NewCluster(options...)
	f.must(err)
	f.Cleanup(f.cluster.Close)
	f.url, f.producer = "kafka://"+f.cluster.ListenAddrs()[0]+"/"+topic, f.client()
}

func (f *fixture) create(name, columns string, spec table.Spec) {
	var err error
	spec.Schema, err = table.ParseSchema(columns)
	f.must(err)
	_, err = f.lake.Create(f.Context(), name, spec)
	f.must(err)
}

func (f *fixture) table(name string) *table.Table {
	t, err := f.lake.Table(f.Context(), name)
	f.must(err)
	return t
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(err, class error, phrases ...string) {
	f.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(err.Error(), p) }) {
		f.Fatalf("the error is %v, and should be of class %v and say %q", err, class, phrases)
	}
}

func (f *fixture) client(options ...kgo.Opt) *kgo.Client {
	c, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))...)
	f.must(err)
	f.Cleanup(c.Close)
	return c
}

func records(partition int32, values ...string) (all []*kgo.Record) {
	for _, value := range values {
		all = append(all, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	return all
}

func keyed(key, value string) *kgo.Record { return &kgo.Record{Key: []byte(key), Value: []byte(value)} }
func tombstone(key string) *kgo.Record    { return &kgo.Record{Key: []byte(key)} }

func (f *fixture) produce(all ...*kgo.Record) {
	f.Helper()
	f.must(f.producer.ProduceSync(f.Context(), all...).FirstErr())
}

func (f *fixture) send(partition int32, values ...string) {
	f.Helper()
	f.produce(records(partition, values...)...)
}

// begin sends some values to partition 0 in a transaction, and returns what ends that.
func (f *fixture) begin(id string, values ...string) (end func(kgo.TransactionEndTry)) {
	c := f.client(kgo.TransactionalID(id))
	f.must(c.BeginTransaction())
	f.must(c.ProduceSync(f.Context(), records(0, values...)...).FirstErr())
	return func(how kgo.TransactionEndTry) { f.must(c.EndTransaction(f.Context(), how)) }
}

func (f *fixture) growTo(partitions int32) {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: partitions}}
	response, err := request.RequestWith(f.Context(), f.producer)
	f.must(err)
	f.must(kerr.ErrorForCode(response.Topics[0].ErrorCode))
	f.producer = f.client()
}

func (f *fixture) note(line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.said = append(f.said, line)
}

func (f *fixture) hasSaid(phrase string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if said := strings.Join(f.said, "\n"); !strings.Contains(said, phrase) {
		return fmt.Errorf("it said %q, and not %q", said, phrase)
	}
	return nil
}

func (f *fixture) once(o kafka.Options) error {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute) // ends a hang
	defer cancel()
	o.Once, o.Notify = true, f.note
	return kafka.Write(ctx, f.lake, "t", f.url, o)
}

// catchUp runs once, and checks the table's rows.
func (f *fixture) catchUp(o kafka.Options, want ...string) {
	f.Helper()
	f.must(f.once(o))
	f.must(f.has("t", want...))
}

// running is a consumer in a goroutine.
type running struct {
	stop func()
	wait func() error
}

func (f *fixture) start(o kafka.Options) running {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	ended, url := make(chan error, 1), f.url
	o.Notify = f.note
	go func() { ended <- kafka.Write(ctx, f.lake, "t", url, o) }()
	r := running{cancel, sync.OnceValue(func() error { return <-ended })}
	f.Cleanup(func() { cancel(); _ = r.wait() })
	return r
}

func (f *fixture) eventually(test func() error) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); test() != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.must(test())
		}
	}
}

func (f *fixture) comesToHave(want ...string) {
	f.Helper()
	f.eventually(func() error { return f.has("t", want...) })
}

// rows returns a table's rows as sorted lines of JSON. Columns may follow its name, with spaces between them.
func (f *fixture) rows(name string) []string {
	words := strings.Fields(name)
	var text strings.Builder
	var w *format.Writer
	for batch, err := range f.table(words[0]).Scan(f.Context(), table.Query{Columns: words[1:]}) {
		f.must(err)
		if w == nil {
			w, err = format.NewWriter(&text, batch.Schema(), format.WriterOptions{Format: format.JSONL})
			f.must(err)
		}
		f.must(w.Write(batch))
	}
	if w == nil {
		return nil
	}
	f.must(w.Close())
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(text.String()), "\n"))
}

func (f *fixture) has(name string, want ...string) error {
	if got := f.rows(name); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("%s has\n%s\nand not\n%s", name, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return nil
}

func (f *fixture) hasColumns(want string) {
	f.Helper()
	spec, err := f.table("t").Spec(f.Context())
	f.must(err)
	var columns []string
	for _, c := range spec.Schema.Fields() {
		columns = append(columns, c.Name+" "+table.TypeName(c))
	}
	if got := strings.Join(columns, ", "); got != want {
		f.Fatalf("the columns are\n%s\nand not\n%s", got, want)
	}
}

func (f *fixture) status() source.TopicStatus {
	all, err := source.Topics(f.Context(), f.lake)
	f.must(err)
	if len(all) == 0 {
		return source.TopicStatus{}
	}
	return all[0]
}

func ids(all ...int) (rows []string) {
	for _, id := range all {
		rows = append(rows, fmt.Sprintf(`{"id":%d}`, id))
	}
	return rows
}
