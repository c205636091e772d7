package simulation

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// picture is all that readers can find on a disk, in parts that each change in one step.
type picture map[string]string

// errWrong is an answer that no fault excuses.
var errWrong = errors.New("wrong answer")

// is checks that each part of a picture is as in one of some others, and all its tables as in the same one.
func (p picture) is(allowed ...picture) error {
	for _, source := range append(allowed, p) {
		for _, part := range slices.Sorted(maps.Keys(source)) {
			var want []string
			for _, other := range allowed {
				want = append(want, other[part])
			}
			if !slices.Contains(want, p[part]) {
				return fmt.Errorf("%w: %s is\n\t%s\nand not\n\t%s", errWrong, part, p[part], strings.Join(want, "\nor\t"))
			}
		}
	}
	if !slices.ContainsFunc(allowed, p.hasTablesOf) {
		return fmt.Errorf("%w: a step shows in only some tables: %v", errWrong, p)
	}
	return nil
}

func (p picture) hasTablesOf(other picture) bool {
	for _, source := range []picture{p, other} {
		for part := range source {
			if strings.HasPrefix(part, "table ") && p[part] != other[part] {
				return false
			}
		}
	}
	return true
}

// look opens the lake if need be, and pictures it.
func (m *machine) look(ctx context.Context) (picture, error) {
	if err := m.open(); err != nil {
		return nil, err
	}
	p, err := pictureLake(ctx, m.lake)
	if err == nil {
		err = p.addPublished(m.disk)
	}
	if err != nil {
		return nil, err
	}
	p.addTraces(m.disk)
	backup, err := openLake(backupDir, engine.Options{FS: m.disk, ReadOnly: true})
	if errors.Is(err, table.ErrNotFound) || errors.Is(err, table.ErrCorrupt) && strings.Contains(err.Error(), "format") {
		return p, nil // there is none, or it was cut off and is refused
	} else if err != nil {
		return nil, err
	}
	defer backup.Close()
	copied, err := pictureLake(ctx, backup)
	p["the backup"] = fmt.Sprint(copied)
	if err == nil {
		_, err = backup.Verify(ctx)
	}
	return p, during(err, "in the backup")
}

// expect checks that the lake is sound and looks like one of some pictures, and returns how it does look.
func (m *machine) expect(ctx context.Context, allowed ...picture) (picture, error) {
	p, err := m.look(ctx)
	if err != nil {
		return nil, err
	}
	_, err = m.lake.Verify(ctx)
	return p, errors.Join(p.is(allowed...), err)
}

func pictureLake(ctx context.Context, lake *table.Lake) (picture, error) {
	p := picture{}
	names, err := lake.Tables(ctx)
	for _, name := range names {
		if p["table "+name], err = pictureTable(ctx, lake, name); err != nil {
			break
		}
	}
	return p, err
}

func pictureTable(ctx context.Context, lake *table.Lake, name string) (string, error) {
	t, err := lake.Table(ctx, name)
	if err != nil {
		return "", err
	}
	d, err1 := t.Describe(ctx)
	if d.View && d.Commit == 0 {
		return "", nil // it is still being created
	}
	spec, err2 := t.Spec(ctx)
	streams, err3 := t.Streams(ctx)
	tags, err4 := t.Tags(ctx)
	content, err5 := digest(t.Scan(ctx, table.Query{}))
	// With a bloom filter on the column, only this reads it.
	none, err6 := t.Count(ctx, table.Query{Where: "version = 1000"})
	if err := errors.Join(err1, err2, err3, err4, err5, err6); err != nil {
		return "", err
	}
	text := fmt.Sprintf("commit %d, %s, %d, bloom %q, expiry %s", d.Commit, content, none, spec.Settings["bloom"], spec.Settings["expire-after"])
	for _, s := range streams {
		if s.Epoch != nil || len(s.Prepared) > 0 {
			text += fmt.Sprintf("; stream %s at commit %d with %q, prepared %v", s.Name, s.Commit, s.State, s.Prepared)
		}
	}
	for _, c := range d.Consumers {
		if !strings.HasPrefix(c.Name, "view:") {
			text += fmt.Sprintf("; consumer %s at %d", c.Name, c.Position)
		}
	}
	for _, tag := range tags {
		if content, err = digest(t.Scan(ctx, table.Query{At: table.AtTag(tag.Name)})); err != nil {
			return "", err
		}
		text += fmt.Sprintf("; tag %s: %s", tag.Name, content)
	}
	return text, nil
}

// digest sums up rows, in any order, with the names and types of their columns.
func digest(batches iter.Seq2[arrow.RecordBatch, error]) (string, error) {
	var count int64
	var sum uint64
	for batch, err := range batches {
		if err != nil {
			return "", err
		}
		count += batch.NumRows()
		var row []byte
		for i := range int(batch.NumRows()) {
			row = row[:0]
			for j, column := range batch.Columns() {
				row = append(append(append(row, batch.ColumnName(j)...), column.DataType().Name()...), column.ValueStr(i)...)
			}
			sum += xxhash.Sum64(row)
		}
	}
	return fmt.Sprintf("%d rows (%x)", count, sum), nil
}
