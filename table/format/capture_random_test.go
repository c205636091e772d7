package format_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

var captureSeeds = flag.Uint64("capture-seeds", 10, "how many histories of a source to try with each maker")

// TestTableEqualsTheSource delivers a random history in pieces, each as a new process would, and goes back to any
// earlier message now and then. Whenever the delivery is further than it ever was, the table must equal the source.
func TestTableEqualsTheSource(t *testing.T) {
	for _, maker := range captureMakers {
		t.Run(maker.name, func(t *testing.T) {
			t.Parallel()
			lake := must(table.Open(t.TempDir(), table.Options{}))
			defer lake.Close()
			for seed := range *captureSeeds {
				t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
					d := &delivery{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), options: format.Options{Format: maker.format, SourceTable: "t", ApplyTruncate: true}}
					spec := table.Spec{Schema: must(table.ParseSchema("id int64, v int32, body string, note string")), Key: []string{"id"}}
					if maker.position != "" {
						spec.Schema = must(table.ParseSchema("id int64, v int32, body string, note string, pos " + maker.position))
						spec.OrderBy, d.options.PositionColumn = "pos", "pos"
					}
					d.table = must(lake.Create(t.Context(), fmt.Sprint("t", seed), spec))
					d.run(maker)
				})
			}
		})
	}
}

type delivery struct {
	*testing.T
	*rand.Rand
	table   *table.Table
	options format.Options
	epoch   int64
}

func (d *delivery) run(maker captureMaker) {
	var messages []string
	want := map[int]string{} // the source's rows after so many messages
	for _, e := range generateHistory(d.Rand) {
		messages = append(messages, maker.encode(e)...)
		want[len(messages)] = e.rows
	}
	var furthest, savedAt int
	var saved table.At
	for next := 0; next < len(messages); {
		end := min(next+1+d.IntN(16), len(messages))
		if end > furthest && d.IntN(2) == 0 { // so that most steps are checked
			for _, ok := want[end]; !ok; _, ok = want[end] {
				end++
			}
		}
		way := d.IntN(4)
		d.Logf("messages %d to %d, in way %d:\n%s", next, end, way, lines(messages[next:end]...))
		if [...]func([]string) bool{d.load, d.loadUntilFailure, d.decode, d.decodeInTwoPhases}[way](messages[next:end]) {
			next = end
		}
		furthest = max(furthest, end)
		if rows, ok := want[next]; ok && next == furthest {
			if got := d.rows(); got != rows {
				d.Fatalf("after %d messages the table has\n%s\nand the source\n%s", next, got, rows)
			}
			if d.IntN(4) == 0 {
				saved, savedAt = table.AtCommit(must(d.table.Describe(d.Context())).Commit), next
			}
		}
		switch n := d.IntN(30); {
		case n == 0:
			next = d.IntN(next + 1)
		case n < 6:
			next -= d.IntN(min(next, 20) + 1)
		case n == 6 && savedAt > 0:
			d.Logf("restored to message %d", savedAt)
			must(d.table.Restore(d.Context(), saved))
			next, furthest, savedAt = savedAt-d.IntN(min(savedAt, 10)+1), savedAt, 0
		}
	}
}

func (d *delivery) rows() string {
	var out bytes.Buffer
	var rows []string
	for b, err := range d.table.Scan(d.Context(), table.Query{Columns: []string{"id", "v", "body", "note"}}) {
		out.Reset()
		w := must(format.NewWriter(&out, must(b, err).Schema(), format.WriterOptions{}))
		must(0, errors.Join(w.Write(b), w.Close()))
		rows = append(rows, strings.Fields(out.String())[1:]...)
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

// Each way to deliver messages reports whether all of them were committed.

func (d *delivery) load(messages []string) bool {
	if err := d.tryLoad(lines(messages...)); err != nil {
		d.Fatal(err)
	}
	return true
}

func (d *delivery) loadUntilFailure(messages []string) bool {
	if d.IntN(2) == 0 {
		return d.load(messages)
	}
	wantRefusal(d, d.tryLoad(lines(messages...)+"\n7"), "not a JSON object")
	return false
}

func (d *delivery) tryLoad(input string) error {
	o := table.LoaderOptions{EveryRows: []int64{0, 2, 5}[d.IntN(3)]}
	return pipe(d, d.options, strings.NewReader(input)).Load(d.Context(), d.table, o)
}

// eachBatch decodes messages with a new decoder, and cuts them into batches at random.
func (d *delivery) eachBatch(messages []string, use func(format.Batch)) error {
	decoder := must(format.NewDecoder(must(d.table.Spec(d.Context())), d.options))
	must(0, decoder.Resume(d.Context(), d.table))
	for i, message := range messages {
		if err := decoder.Add([]byte(message)); err != nil {
			return err
		}
		if i < len(messages)-1 && d.IntN(5) > 0 {
			continue
		}
		if batch, ok := decoder.Batch(); ok {
			use(batch)
			batch.Release()
		}
	}
	return nil
}

func (d *delivery) decode(messages []string) bool {
	must(0, d.eachBatch(messages, func(b format.Batch) { must(d.table.Write(d.Context(), b)) }))
	return true
}

func (d *delivery) decodeInTwoPhases(messages []string) bool {
	if slices.ContainsFunc(messages, func(m string) bool {
		return strings.Contains(m, `"op":"t"`) || strings.Contains(m, "table-drop") || strings.Contains(m, "TRUNCATE")
	}) {
		return d.decode(messages) // which cannot be prepared
	}
	stream := must(d.table.OpenStream(d.Context(), "s", table.StreamOptions{}))
	half := len(messages) / 2
	for _, part := range [][]string{messages[:half], messages[half:]} { // the second decoder starts above a prepared epoch
		d.epoch++
		loader := must(d.table.NewLoader(d.Context(), table.LoaderOptions{Stream: stream, Checkpoint: table.Checkpoint{Epoch: new(d.epoch)}, Prepare: true}))
		if err := d.eachBatch(part, func(b format.Batch) { must(0, loader.Write(d.Context(), b)) }); err != nil {
			wantRefusal(d, err, "only prepared") // the message needs rows that no state accounts for
			must(0, errors.Join(loader.Close(), stream.Abort(d.Context(), d.epoch-1)))
			return false
		}
		must(0, errors.Join(loader.Finish(d.Context()), loader.Close()))
	}
	if d.IntN(4) == 0 {
		must(0, errors.Join(stream.Abort(d.Context(), d.epoch), stream.Abort(d.Context(), d.epoch-1)))
		return false
	}
	must(stream.Commit(d.Context(), d.epoch))
	return true
}
