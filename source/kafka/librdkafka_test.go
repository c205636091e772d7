package kafka_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/source/kafka"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

var kills = flag.Int("kills", 6, "how often TestEveryMessageLandsExactlyOnce kills a consumer")

func (f *fixture) python(args ...string) *exec.Cmd {
	python := os.Getenv("TARN_PYTHON")
	if python == "" {
		f.Skip("set TARN_PYTHON to an interpreter that has confluent_kafka")
	}
	cmd := exec.CommandContext(f.Context(), python, args...)
	cmd.Stderr = f.Output()
	return cmd
}

// compete runs one consumer after another, each in a process, until ctx ends. It kills each soon after its first commit, unless it
// is fenced before, and tells how it ended.
func (f *fixture) compete(ctx context.Context, endings chan<- string) {
	for ctx.Err() == nil {
		cmd := exec.CommandContext(ctx, os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+f.dir+"\n"+f.url), f.Output()
		commits, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			continue
		}
		if _, err := commits.Read(make([]byte, 1)); err == nil {
			time.Sleep(rand.N(150 * time.Millisecond))
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait()
		endings <- cmd.ProcessState.String()
		time.Sleep(rand.N(300 * time.Millisecond))
	}
}

func TestEveryMessageLandsExactlyOnce(t *testing.T) {
	f := newFixture(t, "id int64, p int32, o int64", table.Spec{})
	producer := f.python("testdata/produce.py", f.cluster.ListenAddrs()[0], topic)
	orders, err := producer.StdinPipe()
	f.must(err)
	out, err := producer.StdoutPipe()
	f.must(err)
	f.must(producer.Start())
	defer func() { _ = orders.Close(); f.must(producer.Wait()) }()
	answers := bufio.NewScanner(out)
	f.must(f.lake.Close()) // so that a kill may also hit the lake's owner

	ctx, stop := context.WithTimeout(t.Context(), time.Minute+time.Duration(*kills)*time.Second)
	endings := make(chan string, 1000)
	var competitors sync.WaitGroup
	for range 2 {
		competitors.Go(func() { f.compete(ctx, endings) })
	}
	const each, killed, fenced = 200, "signal: killed", "exit status 3"
	sent, partitions, counts := 0, int32(3), map[string]int{}
	for turn := 1; counts[killed] < *kills || counts[fenced] == 0 || turn < 20; turn++ {
		if turn%8 == 0 && partitions < 20 {
			partitions += 2
			f.growTo(partitions)
		}
		if fmt.Fprintln(orders, sent+1, each, partitions); !answers.Scan() || ctx.Err() != nil {
			t.Error("the producer has ended, or the consumers are stuck")
			break
		}
		for sent += each; len(endings) > 0; {
			counts[<-endings]++
		}
		time.Sleep(20 * time.Millisecond)
	}
	stop()
	competitors.Wait()

	f.lake, err = table.Open(f.dir, table.Options{})
	f.must(err)
	before := len(f.rows("t id"))
	f.must(f.once(kafka.Options{Columns: format.MessageColumns{Partition: "p", Offset: "o"}}))
	t.Logf("%d messages in %d partitions, of which the competing consumers wrote %d, and ended so: %v", sent, partitions, before, counts)
	var want []string
	for id := range sent {
		want = append(want, ids(id+1)...)
	}
	if got := f.rows("t id"); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the table has %d rows and %d different ones, for %d messages", len(got), len(slices.Compact(got)), sent)
	}
	if places := slices.Compact(f.rows("t p o")); len(places) != sent || before == 0 || len(counts) != 2 {
		t.Errorf("the rows have %d different places; the consumers wrote %d, and ended so: %v", len(places), before, counts)
	}
}

func TestConfluentsSerializers(t *testing.T) {
	const places = "places list<struct<city string, since date>>"
	for kind, want := range map[string]struct{ columns, row string }{
		"avro": {
			"id int64, note string, raw binary, ratio float64, state string, price decimal(9,3), at timestamptz, local timestamp, clock time, uuid uuid, " +
				places + ", counts map<string,int32>, either json",
			`{"id":1,"note":"é\"\n","raw":"AP8=","ratio":"NaN","state":"PAID","price":-0.050,"at":"2024-03-01T12:00:00.123456Z",
			"local":"2024-03-01T12:00:00.123","clock":"12:00:00.123456","uuid":"00000000-0000-0000-0000-000000000001",
			"places":[{"city":"Oslo","since":"2024-03-01"}],"counts":{"a":-1},"either":"12"}`,
		},
		"protobuf": {
			"id int64, big decimal(20,0), state string, price decimal(9,3), at timestamptz, clock time, set int32, unset string, doc json, took string, " + places,
			`{"id":1,"big":18446744073709551615,"state":"NEW","price":-0.050,"at":"2024-03-01T12:00:00.123456Z","clock":"12:00:00.000001",
			"set":0,"unset":null,"doc":{"a":"x","b":[1,null]},"took":"-1.5s","places":[{"city":"Oslo","since":"2024-03-01"}]}`,
		},
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, "id int64", keyedBy("id"))
			if f.python("-c", "import attrs, authlib, fastavro, google.type, httpx").Run() != nil {
				t.Skip("the serializers need attrs, authlib, fastavro, googleapis-common-protos and httpx in TARN_PYTHON")
			}
			r := f.newRegistry()
			f.must(f.python("testdata/serialize.py", kind, f.cluster.ListenAddrs()[0], topic, r.URL()).Run())
			f.catchUp(kafka.Options{Registry: r.URL(), Input: format.Options{Evolve: true, ExactTypes: true}}, strings.ReplaceAll(want.row, "\n\t\t\t", ""))
			f.hasColumns(want.columns)
		})
	}
}
