package publish_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// added counts the rows and the position deletes in the files that the newest snapshot added.
func added(t *testing.T, p iceberg.Published) (rows [2]int) {
	for _, e := range hinted(t, p.Metadata).entries(t, 0) {
		if *e.Snapshot == p.Snapshot {
			rows[e.File.Content] += e.File.Rows
		}
	}
	return rows
}

func dataFiles(t *testing.T, p iceberg.Published) []string {
	paths, err := filepath.Glob(filepath.Join(filepath.Dir(p.Metadata), "..", "*.parquet"))
	ok(t, err)
	return paths
}

func TestOnlyChangedRowsAreWritten(t *testing.T) {
	t.Parallel()
	s := create(t, quietLake(t), "t", "id int64, n int64", table.Spec{Key: []string{"id"}, Buckets: 2})
	s.write("id,n", series("#,0", 0, 5000, 1))
	s.compact()
	first := s.publish()
	if files := dataFiles(t, first); len(files) != 2 || first.Rows != 5000 {
		t.Fatalf("%d rows are in %v, and should be in the two base files alone", first.Rows, files)
	}
	s.write("id,n", series("#,1", 0, 1000, 1))
	s.write("_op,id", series("-D,#", 900, 1100, 1))
	if got := added(t, s.publish()); got != [2]int{900, 1100} {
		t.Errorf("900 updates and 200 deletes added %v rows and position deletes", got)
	}
	s.write("id,n", "0,2", "950,2", "4000,2", "9000,2")
	last := s.publish()
	if got := added(t, last); got != [2]int{4, 2} {
		t.Errorf("2 updates and 2 inserts added %v rows and position deletes", got)
	}
	m := hinted(t, last.Metadata)
	if len(m.Snapshots) != 3 || m.Snapshots[1].Parent != first.Snapshot || m.Snapshots[2].ID != last.Snapshot {
		t.Errorf("the snapshots are %+v", m.Snapshots)
	}
	same(t, "the last snapshot", m.rows(t, 0), s.rows(""))
	if again := s.publish(); again.Added || again.Metadata != last.Metadata {
		t.Errorf("publishing with no change gave %+v after %+v", again, last)
	}
}

func TestManyPublishesKeepFewFiles(t *testing.T) {
	t.Parallel()
	s := create(t, quietLake(t), "t", "id int64, n int64", byID)
	s.write("id,n", series("#,0", 0, 2000, 1))
	s.compact()
	const publishes = 64
	var p iceberg.Published
	var written int
	s.publish()
	for i := range publishes {
		s.write("id,n", series("#,1", i*10, i*10+10, 1))
		p = s.publish()
		written += added(t, p)[0]
	}
	m := hinted(t, p.Metadata)
	if files, manifests := len(m.entries(t, 0)), len(m.manifests(t, 0)); files > 16 || manifests > 8 || written > 6*10*publishes {
		t.Errorf("the snapshot has %d files in %d manifests, and %d rows were written", files, manifests, written)
	}
	same(t, "the last snapshot", m.rows(t, 0), s.rows(""))
}

func TestManifestsOfUnchangedPartitionsStay(t *testing.T) {
	t.Parallel()
	s := create(t, quietLake(t), "t", "part int64, n int64", table.Spec{PartitionBy: []string{"part"}})
	s.write("part,n", series("#,0", 0, 20, 1))
	s.publish()
	s.write("part,n", "3,1")
	m := hinted(t, s.publish().Metadata)
	if before := m.manifests(t, 1); !slices.Contains(m.manifests(t, 0), before[0]) || m.Snapshots[1].Summary["operation"] != "append" {
		t.Errorf("%v did not stay in %v, whose summary is %v", before, m.manifests(t, 0), m.Snapshots[1].Summary)
	}
}

func TestASubstituteIsMadeOnce(t *testing.T) {
	t.Parallel()
	s := create(t, quietLake(t), "t", "n int64, text string", table.Spec{Settings: map[string]string{"bucket-size": "1KiB"}})
	s.write("n,text", series("#,text #", 0, 3000, 1))
	s.compact()
	s.alter(table.RenameColumn("n", "m"), table.AddColumn(s.field("n int64"), ""))
	s.publish()
	s.write("n", "1")
	s.publish()
	s.write("n", "2")
	s.compact() // of the two rows alone
	p := s.publish()
	if got := added(t, p); got != [2]int{2, 0} {
		t.Errorf("%v rows and position deletes were added", got)
	}
	same(t, "the snapshot", hinted(t, p.Metadata).rows(t, 0), s.rows(""))
}

var seeds = flag.Int("seeds", 4, "how many random histories to publish")

func TestEverySnapshotOfARandomHistoryHasItsCommitsRows(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r, keyed, lake := rand.New(rand.NewPCG(uint64(seed), 1)), seed%4 != 3, quietLake(t)
			spec := table.Spec{PartitionBy: []string{"part"}}
			if keyed {
				spec.Key, spec.Groups = []string{"part", "id"}, []table.Group{{Name: "g", Columns: []string{"b"}, OrderBy: "at"}}
			}
			s := create(t, lake, "t", "part int32, id int32, a string, b int64, at int64", spec)
			var p iceberg.Published
			var history [][]string
			for step := range 60 {
				s.randomStep(r, keyed, step)
				if r.IntN(2) == 0 && len(history) > 0 {
					continue
				}
				if p = s.publish(); p.Added {
					history = append(history, s.rows(""))
				}
				if want := history[len(history)-1]; p.Rows != int64(len(want)) {
					t.Fatalf("step %d: the snapshot counts %d rows of %d", step, p.Rows, len(want))
				}
			}
			s.compact()
			ok(t, s.Maintain(t.Context()))
			m := hinted(t, p.Metadata)
			for back := range m.Snapshots {
				same(t, fmt.Sprint("snapshots back: ", back), m.rows(t, back), history[len(history)-1-back])
			}
		})
	}
}

func (s subject) randomStep(r *rand.Rand, keyed bool, step int) {
	part, from := r.IntN(2), r.IntN(300)
	some := func(rest string) string {
		return series(fmt.Sprintf("%d,#,%s", part, rest), from, from+1+r.IntN(60), 1+r.IntN(3))
	}
	switch n := r.IntN(40); {
	case n == 0:
		s.compact()
	case n == 1 && keyed:
		ok(s.t, s.Grow(s.t.Context()))
	case n == 2:
		s.writeWith(table.WriterOptions{Overwrite: true, Where: fmt.Sprint("part = ", part)}, "part,id,a", some("overwritten"))
	case n == 3:
		s.alter(table.DropColumn("a"), table.AddColumn(s.field("a string"), ""))
	case n == 4:
		s.clean()
	case n == 5: // a name passes to another column, so replicas are made
		s.alter(table.RenameColumn("a", fmt.Sprint("was", step)), table.AddColumn(s.field("a string"), ""))
	case n < 8:
		ok(s.t, s.Maintain(s.t.Context()))
	case n < 10: // large enough to be written as Parquet
		s.write("part,id,a,b,at", series(fmt.Sprintf("%d,#,%s,#,%d", part, strings.Repeat("x", 1500), r.IntN(9)), from, from+200, 1))
	case n < 16 && keyed:
		s.write("part,id,_op,at", some(fmt.Sprint("-D,", r.IntN(9))))
	case n < 24:
		s.write("part,id,a", some(fmt.Sprint("step ", step)))
	case n < 32:
		s.write("part,id,b,at", some(fmt.Sprintf("%d,%d", step, r.IntN(9))))
	default:
		s.write("part,id,a,b,at", some(fmt.Sprintf("whole,%d,%d", step, r.IntN(9))))
	}
}

func TestPublishersWritersAndMaintenanceRunSideBySide(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := create(t, openLake(t, dir, engine.Options{}), "t", "id int64, n int64", table.Spec{Key: []string{"id"}, Settings: map[string]string{"auto-publish": "true"}})
	other, err := openLake(t, dir, engine.Options{}).Table(t.Context(), "t")
	ok(t, err)
	var publishers sync.WaitGroup
	for _, handle := range []*table.Table{s.Table, other} {
		publishers.Go(func() {
			for p, err := (iceberg.Published{}), error(nil); p.Commit < 30; {
				if p, err = iceberg.Publish(t.Context(), handle); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for i := range 30 {
		s.write("id,n", series(fmt.Sprint("#,", i), i, 400, 3))
		if i%10 == 5 {
			s.compact()
		}
	}
	publishers.Wait()
	same(t, "the last snapshot", hinted(t, s.publish().Metadata).rows(t, 0), s.rows(""))
}

func TestColumnsThatIcebergCannotNameAreRefused(t *testing.T) {
	t.Parallel()
	lake := quietLake(t)
	for _, name := range []string{"_pos", "_row_id", "_last_updated_sequence_number", "ID"} {
		s := create(t, lake, name, `id int64, "`+name+`" int64`, byID)
		if _, err := iceberg.Publish(t.Context(), s.Table); !errors.Is(err, table.ErrInvalid) || !strings.Contains(err.Error(), `"`+name+`"`) {
			t.Errorf("column %s gave %v", name, err)
		}
		s.alter(table.RenameColumn(name, "fine"))
		s.publish()
	}
}

// Iceberg's Java reader cannot filter a string that a file annotates JSON. The lake is one that the first release wrote
// and published, with such files.
func TestJSONIsPublishedAsAString(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, os.DirFS("../../../cmd/tarn/testdata/format1/closed")))
	lake := openLake(t, dir, engine.Options{NoMaintenance: true})
	released, err := lake.Table(t.Context(), "types")
	ok(t, err)
	fresh := create(t, lake, "fresh", "id int64, doc json", byID)
	fresh.write("id,doc", "1,[1]")
	fresh.compact()
	fresh.write("id,doc", "2,[2]")
	for _, s := range []subject{{released, t}, fresh} {
		checked := 0
		for _, e := range hinted(t, s.publish().Metadata).entries(t, 0) {
			f, err := parquet.OpenFile(bytes.NewReader(content(t, e.File.Path)), int64(e.File.Size))
			ok(t, err)
			if doc := f.Root().Column("doc"); doc != nil {
				checked++
				if got := doc.Type().String(); got != "STRING" {
					t.Errorf("%s annotates its json as %s", e.File.Path, got)
				}
			}
		}
		if again := s.publish().Added; checked == 0 || again {
			t.Errorf("%s has %d files with json, and publishing it again added a snapshot: %v", s.Name(), checked, again)
		}
	}
	files, _ := filepath.Glob(filepath.Dir(fresh.publish().Metadata) + "/../*.parquet")
	if len(files) != 2 {
		t.Fatalf("a new base file needs no substitute, but the table has %v", files)
	}
	// A file that is published already is replaced too, with no new commit. In Thrift, 0 is UTF8 and 0x26 is JSON.
	ok(t, os.WriteFile(files[0], bytes.Replace(content(t, files[0]), []byte("doc\x25\x00"), []byte("doc\x25\x26"), 1), 0o600))
	m := hinted(t, fresh.publish().Metadata)
	if slices.ContainsFunc(m.entries(t, 0), func(e entry) bool { return filepath.Base(e.File.Path) == filepath.Base(files[0]) }) {
		t.Errorf("%s is still published", files[0])
	}
	same(t, "its rows", m.rows(t, 0), fresh.rows(""))
}

func TestACopiedLakeIsPublishedAnew(t *testing.T) {
	t.Parallel()
	original, copied := t.TempDir(), t.TempDir()
	lake := openLake(t, original, engine.Options{NoMaintenance: true})
	s := create(t, lake, "t", "id int64, n int64", byID)
	s.write("id,n", series("#,0", 0, 100, 1))
	s.compact()
	s.write("id,n", "5,1")
	before, want := hinted(t, s.publish().Metadata), s.rows("")
	ok(t, lake.Close())
	ok(t, os.CopyFS(copied, os.DirFS(original)))

	publishFrom := func(dir string) iceberg.Published {
		lake := openLake(t, dir, engine.Options{NoMaintenance: true})
		defer lake.Close()
		found, err := lake.Table(t.Context(), "t")
		ok(t, err)
		return subject{found, t}.publish()
	}
	link := filepath.Join(t.TempDir(), "link")
	ok(t, os.Symlink(original, link))
	if publishFrom(link).Added {
		t.Error("another path to the same folder was taken for a copy")
	}
	ok(t, os.RemoveAll(original))
	p := publishFrom(copied)
	after := hinted(t, p.Metadata)
	same(t, "the copy", after.rows(t, 0), want)
	if after.UUID == before.UUID {
		t.Error("the copy has the original's UUID")
	}
	ok(t, os.RemoveAll(filepath.Dir(p.Metadata)))
	same(t, "once its metadata was lost", hinted(t, publishFrom(copied).Metadata).rows(t, 0), want)
}
