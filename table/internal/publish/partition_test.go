package publish_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
)

// periods has one of each transform, with times to either side of 1970 and of where periods meet.
func (c comparison) periods() {
	s := create(c.T, c.lake, "periods", "a timestamptz, b timestamp, c date, d date, a_hour int64",
		table.Spec{PartitionBy: []string{"hour(a)", "day(b)", "month(c)", "year(d)"}})
	s.write("a,b,c,d,a_hour", "1969-12-31T23:59:59.999999Z,1969-12-31T23:59:59.999999,1969-12-31,1969-12-31,1",
		"1970-01-01T00:00:00Z,1970-01-01T00:00:00,1970-01-01,1970-01-01,2", "2024-03-01T01:30:00+02:00,2024-02-29T12:00:00,2024-02-29,2024-12-31,3", ",,,,4")
	c.check(s, "a < TIMESTAMP '1970-01-01 00:00:00+00:00'", "a >= TIMESTAMP '2024-02-29 23:30:00+00:00'", "b = TIMESTAMP '2024-02-29 12:00:00'",
		"b > TIMESTAMP '1969-12-31 12:00:00'", "c = DATE '1969-12-31'", "c >= DATE '2024-02-29'", "d <= DATE '1970-01-01'", "d = DATE '2024-12-31'", "a IS NULL")
}

func (c comparison) moving() {
	s := create(c.T, c.lake, "moving", "id int64, state string default 'new', at timestamptz, note string",
		table.Spec{Key: []string{"id"}, PartitionBy: []string{"state", "day(at)"}})
	filters := []string{"state = 'open'", "state IS NULL", "state = 'new'", "at >= TIMESTAMP '2024-03-02 00:00:00+00:00'"}
	s.write("id,state,at,note", series("#,open,2024-03-01T10:00:00Z,a note that makes this a large write", 0, 6000, 2),
		series("#,paid,2024-03-02T10:00:00Z,so that it is Parquet of two partitions", 1, 6000, 2))
	c.check(s, filters[0])
	s.compact()
	if rows := added(c.T, s.publish()); rows != [2]int{6000, 0} {
		c.Errorf("the compacted table was published as %v rows and position deletes", rows)
	}
	s.write("id,state", series("#,paid", 0, 6000, 10), series("#,", 1, 6000, 14))
	s.write("id,note", "6000,unseen")
	s.publish()
	s.write("_op,id,at", series("-D,#,", 0, 6000, 25), series("+U,#,1969-12-31T00:00:00Z", 1, 6000, 35))
	c.check(s, filters...)
}

func TestPyIcebergPrunesByTarnsPartitions(t *testing.T) {
	t.Parallel()
	p, lake := startPython(t), quietLake(t)
	for _, period := range []string{"hour", "day", "month", "year"} {
		for _, key := range [][]string{nil, {"id"}} {
			s := create(t, lake, fmt.Sprint(period, len(key)), "id int64, ts timestamp", table.Spec{Key: key, PartitionBy: []string{period + "(ts)"}})
			s.write("id,ts", series("#,#-06-15T12:10:00", 1968, 1973, 1), series("-#,#-06-15T12:50:00", 1968, 1973, 1))
			metadata := s.publish().Metadata
			if spec := strings.Join(strings.Fields(string(content(t, metadata))), ""); !strings.Contains(spec, `"transform":"`+period+`"`) {
				t.Errorf("the metadata has no transform %s: %s", period, spec)
			}
			const where = "ts > TIMESTAMP '1969-06-15 12:30:00' AND ts < TIMESTAMP '1970-06-15 12:30:00'"
			if files := p.finds(s.Name(), request{Path: filepath.Dir(filepath.Dir(metadata)), Where: where}, s.rows(where)); files != 2 {
				t.Errorf("%s reads %d files of 5, and needs 2", s.Name(), files)
			}
		}
	}
}

func TestEachPublishedFileHasOnePartitionHoweverManyThereAre(t *testing.T) {
	t.Parallel()
	s := create(t, quietLake(t), "t", "id int64, part int64", table.Spec{Key: []string{"id"}, PartitionBy: []string{"part"}})
	s.write("id,part", series("#,#", 1, 141, 1), series("-#,#", 1, 141, 1))
	s.compact()
	s.publish()
	s.write("id,part", "1,2", "-3,0")
	m := hinted(t, s.publish().Metadata)
	same(t, "the rows", m.rows(t, 0), s.rows(""))
	partitions := map[string]int64{} // by data file
	for _, content := range []int{0, 1} {
		for _, e := range m.entries(t, 0) {
			if e.File.Content != content {
				continue
			}
			partitions[e.File.Path] = *e.File.Partition.Part
			for _, row := range e.stored(t) {
				if content == 0 && row[2].Int64() != *e.File.Partition.Part || content == 1 && partitions[row[2147483546].String()] != *e.File.Partition.Part {
					t.Fatalf("%s of partition %d has the row %v", e.File.Path, *e.File.Partition.Part, row)
				}
			}
		}
	}
}
