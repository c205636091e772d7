package format

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// partition is a folder named as day=2024-03-01. Hive, Spark and their like leave that column out of its files.
type partition struct {
	name  string
	value []byte
}

func partitionsOf(path string) (partitions []partition) {
	for folder := range strings.SplitSeq(filepath.Dir(path), string(filepath.Separator)) {
		name, value, ok := strings.Cut(folder, "=")
		if unescaped, err := url.PathUnescape(value); err == nil {
			value = unescaped
		}
		if ok && name != "" {
			partitions = append(partitions, partition{name, []byte(value)})
		}
	}
	return partitions
}

func (p partition) cell() target.Cell {
	if string(p.value) == "__HIVE_DEFAULT_PARTITION__" {
		return target.Cell{Kind: target.Null}
	}
	return target.Cell{End: int32(len(p.value)), Kind: target.Bare}
}

// describePartitions adds the columns that a file's folders name.
func (s *settings) describePartitions(path string, columns *infer.Columns) {
	for _, p := range partitionsOf(path) {
		if !columns.Declared(p.name) {
			profile := infer.NewProfile(p.name, target.New(nil, target.Rules{}), s.text.Text, s.Nulls)
			profile.AddCell(p.value, p.cell())
			columns.Add([]*infer.Profile{profile})
		}
	}
}

// withPartitions returns t with the values that a file's folders give its columns.
func (s *settings) withPartitions(path string, t *target.Target) (*target.Target, error) {
	for _, p := range partitionsOf(path) {
		i := t.Find(p.name)
		if i < 0 {
			continue
		}
		value, parser := column.New(t.Columns[i].Type), target.CellParser{Nulls: s.Nulls}
		parser.Options = s.text.Text
		parser.Exact, parser.NoDefaults = t.Columns[i].Exact, false
		if err := parser.Append(value, p.value, p.cell()); err != nil {
			return nil, fmt.Errorf("%s, the folder of column %q: %w", path, t.Columns[i].Name, err)
		}
		t = t.WithConstant(i, value)
	}
	return t, nil
}
