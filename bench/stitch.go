package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
)

var thirds = []table.Group{
	{Name: "counts", Columns: []string{"views", "likes", "shares", "comments", "saves", "reports"}},
	{Name: "scores", Columns: []string{"ts", "score", "ctr", "finish_rate", "revenue", "status"}},
	{Name: "about", Columns: []string{"author", "duration", "bytes", "country", "category", "title", "cover"}},
}

// stitchSuite writes the big commits in thirds: on top of the base file, and into an empty table, where every row
// that a scan gives must be stitched.
func stitchSuite(s *session) {
	w := s.videos()
	big := w.big()
	measure := func(name, phase string, prepare func(*benchTable)) {
		defer func() { check(s.cleanUp()) }()
		whole := s.create(videosSpec())
		prepare(whole)
		whole.stopCompaction()
		whole.commitToLogs(big)
		want := whole.totals(table.Query{})
		against := baseline{"written whole", whole.scan(phase+"-whole", table.Query{}, want)}
		check(s.cleanUp())

		spec := videosSpec()
		spec.Groups = thirds
		t := s.create(spec)
		prepare(t)
		t.stopCompaction()
		var conflicts int64
		s.report("three writers, "+name, rate(rowsOf(big), s.time(phase+"-write", func() { conflicts = t.writeThirds(big) })))
		s.report("their conflicts", number(conflicts))
		expect("the number of conflicts", conflicts, 0)
		t.verify(table.Query{Columns: twoColumns, Where: "title IS NOT NULL AND score IS NOT NULL"}, want)
		s.compare("stitched scan of 20 columns, "+name, t.scan(phase+"-scan", table.Query{}, want), against, atMost(2))
	}
	measure("on videos", "videos", func(t *benchTable) { t.load(w.base()) })
	measure("with no base", "empty", func(*benchTable) {})
}

// writeThirds has one writer for each group. Every commit is a transaction that read at its writer's last, so it
// is checked against all that the other two have written since.
func (t *benchTable) writeThirds(batches []arrow.RecordBatch) int64 {
	var conflicts atomic.Int64
	start := t.describe().Commit
	writers, ctx := errgroup.WithContext(t.s.ctx)
	for _, third := range thirds {
		writers.Go(func() error {
			last := start
			for _, batch := range batches {
				part := frameOf(batch).only(append([]string{"id"}, third.Columns...)...).batch()
				commit, err := t.transact(ctx, part, table.WriterOptions{Groups: []string{third.Name}, ReadAt: &last})
				switch {
				case errors.Is(err, table.ErrConflict):
					conflicts.Add(1)
				case err != nil:
					return err
				default:
					last = commit.Number
				}
			}
			return nil
		})
	}
	check(writers.Wait())
	return conflicts.Load()
}

func (t *benchTable) transact(ctx context.Context, batch arrow.RecordBatch, o table.WriterOptions) (table.Commit, error) {
	w, err := t.NewWriter(ctx, o)
	if err != nil {
		return table.Commit{}, err
	}
	defer w.Close()
	if err := w.Write(ctx, batch); err != nil {
		return table.Commit{}, err
	}
	return w.Commit(ctx)
}
