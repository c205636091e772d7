package mor

import (
	"math/rand/v2"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

const benchmarkRows = 256 << 10

func perRow(b *testing.B, rows int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}

func BenchmarkWrite(b *testing.B) {
	for _, c := range []struct {
		name string
		kind manifest.FileKind
		rows int
	}{{"parquet", manifest.Parquet, benchmarkRows}, {"log", manifest.Log, 20_000}, {"inline", manifest.Inline, 100}} {
		b.Run(c.name, func(b *testing.B) {
			l, vectors := newLake(b), videos(c.rows)
			o := l.describe(c.kind, vectors, 1)
			o.Threads = 1
			var ref manifest.File
			var err error
			for b.Loop() {
				ref, err = l.tryWrite(o, vectors, c.rows)
				l.check(err)
			}
			perRow(b, c.rows)
			b.ReportMetric(float64(ref.Size)/float64(c.rows), "B/row")
		})
	}
}

func BenchmarkScan(b *testing.B) {
	const split = 64 << 10
	l, vectors := newLake(b), videos(benchmarkRows)
	f := l.open(l.write(manifest.Parquet, vectors, benchmarkRows, 1))
	var most [benchmarkRows / split][]int32
	for row := range int32(benchmarkRows) {
		if rand.IntN(5) > 0 {
			most[row/split] = append(most[row/split], row)
		}
	}
	for _, name := range []string{"all", "most"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for i, rows := range most {
					for _, c := range f.Columns() {
						dst := column.Get(c.Type)
						if name == "all" {
							l.check(f.ReadRange(dst, c.ID, i*split, (i+1)*split, Read{}))
						} else {
							l.check(f.ReadRows(dst, c.ID, rows, Read{}))
						}
						dst.Free()
					}
				}
			}
			perRow(b, benchmarkRows)
		})
	}
}

func BenchmarkLookup(b *testing.B) {
	l, vectors := newLake(b), videos(benchmarkRows)
	ref := l.write(manifest.Parquet, vectors, benchmarkRows, 1)
	for _, name := range []string{"uncached", "cached"} {
		b.Run(name, func(b *testing.B) {
			l.reopen(disk.OS{}, 256<<20)
			f, row := l.open(ref), make([]int32, 1)
			for b.Loop() {
				row[0] = rand.Int32N(benchmarkRows)
				for i, dst := range vectors {
					dst.Truncate(0)
					l.check(f.ReadRows(dst, schema.ColumnID(i+1), row, Read{Cache: name == "cached"}))
				}
			}
		})
	}
}
