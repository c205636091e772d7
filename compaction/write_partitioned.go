package compaction

import (
	"slices"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
)

// mostOpenFiles is how many base files are written at a time. More take further passes over the inputs.
const mostOpenFiles = 128

var blockColumn = mor.Column{ID: change.BlockColumn, Name: "_block", Type: schema.Of(schema.Int32)}

// partitionedBase writes the base of a file group whose rows move: for each child bucket, a file for each range of partitions,
// and a locator of their keys.
type partitionedBase struct {
	fold
	ranges   partitionRanges
	files    []baseFile // by child, and then by range
	children []locator
	first    *fanOut // the files of the first pass
}

type baseFile struct {
	number    int32  // one more than its place among its child's files, which are in the order of their first keys; 0 until then
	partition string // that all its rows are in, or ""
}

type locator struct {
	*output
	files int32 // how many have a number
}

func (f fold) newPartitionedBase(children int) (*partitionedBase, error) {
	ranges, err := f.partitionRanges(policy.MostBaseFiles(f.inputs, children))
	if err != nil {
		return nil, err
	}
	p := &partitionedBase{fold: f, ranges: ranges, files: make([]baseFile, children*ranges.len())}
	columns := append(mor.ColumnsOf(f.schema, slices.Sorted(slices.Values(f.schema.Key))), blockColumn)
	for range children {
		p.children = append(p.children, locator{output: f.newOutput(manifest.Log, f.schema, columns)})
	}
	p.first = p.filesFrom(0)
	return p, nil
}

// filesFrom returns the outputs of the pass that starts at some file.
func (p *partitionedBase) filesFrom(first int) *fanOut {
	return p.newFanOut(manifest.Parquet, mor.ColumnsOf(p.schema, p.schema.All()), min(len(p.files)-first, mostOpenFiles))
}

// place returns the index of each row's file, and notes the file's number and partition.
func (p *partitionedBase) place(rows *scan.Rows) ([]int32, error) {
	places, err := p.childrenOf(rows, len(p.children))
	if err != nil {
		return nil, err
	}
	if places == nil {
		places = make([]int32, rows.Len)
	}
	return places, partition.Names(p.schema, rows.Len, rows.Read, func(row int, name []byte) {
		child := int(places[row])
		places[row] = int32(child*p.ranges.len() + p.ranges.find(name))
		switch file := &p.files[places[row]]; {
		case file.number == 0:
			p.children[child].files++
			file.number = p.children[child].files
			if len(name) <= longestName {
				file.partition = string(name)
			}
		case file.partition != string(name):
			file.partition = ""
		}
	})
}

// append is the first pass, which writes the locators too.
func (p *partitionedBase) append(rows *scan.Rows) error {
	places, err := p.place(rows)
	if err == nil && p.ranges.len() > 1 {
		err = p.appendKeys(rows, places)
	}
	if err != nil {
		return err
	}
	return p.first.append(rows, places)
}

// appendKeys adds each row's key, with the number of its file, to the locator of its child.
func (p *partitionedBase) appendKeys(rows *scan.Rows, places []int32) error {
	key, err := p.readKey(rows)
	if err != nil {
		return err
	}
	defer key.Free()
	picks := make([][]int32, len(p.children))
	for row, place := range places {
		child := int(place) / p.ranges.len()
		picks[child] = append(picks[child], int32(row))
	}
	for child, picked := range picks {
		err := p.children[child].append(rowGroup{len(picked), []change.Shape{{}}, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			if id != change.BlockColumn {
				dst.AppendRows(key.Columns[slices.Index(p.schema.Key, id)], picked)
				return dst, nil
			}
			dst.Extend(len(picked), 0)
			numbers := column.Values[int32](dst)
			for i, row := range picked {
				numbers[i] = p.files[places[row]].number - 1
			}
			return dst, nil
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// finish makes the other passes, and returns each child's blocks.
func (p *partitionedBase) finish() ([][]manifest.Block, error) {
	files, err := p.first.finish()
	for err == nil && len(files) < len(p.files) {
		var more []manifest.Block
		more, err = p.pass(len(files))
		files = append(files, more...)
	}
	if err != nil {
		return nil, err
	}
	all := make([][]manifest.Block, len(p.children))
	for child, l := range p.children {
		all[child] = make([]manifest.Block, l.files)
	}
	for i, b := range files {
		if file := p.files[i]; file.number > 0 {
			b.Unique, b.Partition = true, file.partition
			all[i/p.ranges.len()][file.number-1] = b
		}
	}
	for child, l := range p.children {
		if l.files < 2 {
			continue
		}
		b, err := l.finish()
		if err != nil {
			return nil, err
		}
		b.Rows, b.Locates, b.Partitions = 0, int(l.files), p.ranges.partitions
		all[child] = slices.Insert(all[child], 0, b)
	}
	return all, nil
}

// pass writes the files from a given one on, as many as may be open.
func (p *partitionedBase) pass(first int) ([]manifest.Block, error) {
	files := p.filesFrom(first)
	defer files.close()
	for folded, err := range p.state() {
		if err != nil {
			return nil, err
		}
		places, err := p.place(folded.Live)
		if err != nil {
			return nil, err
		}
		for row := range places {
			places[row] -= int32(first)
		}
		if err := files.append(folded.Live, places); err != nil {
			return nil, err
		}
	}
	return files.finish()
}

func (p *partitionedBase) close() {
	p.first.close()
	for _, l := range p.children {
		l.abort()
	}
}
