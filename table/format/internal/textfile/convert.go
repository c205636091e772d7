package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// maxCells bounds a batch whose rows take far more room than their text, as sparse JSON does.
const maxCells = 1 << 21

// assumptions are the columns and conventions under which a chunk is converted. They are immutable.
type assumptions struct {
	target    *target.Target
	ruledOut  []text.Conventions // for each of its columns
	unsettled []int              // the columns whose conventions were searched for in vain
}

// conversion is the result of converting a chunk, from some position on.
type conversion struct {
	assumptions *assumptions
	batch       target.Batch // of the rows before next; it has no Record if there are none, and no rejects
	next        int
	bad         *badInput          // of the row at next
	ruledOut    []text.Conventions // by the assumptions or by these rows
	findings
}

// findings are what some rows deserve a warning for.
type findings struct {
	leftOut  []string
	doubtful []*badInput
}

// converter turns the blocks of one chunk into a batch.
type converter struct {
	*file
	assumptions *assumptions
	builder     *target.Builder
	columns     []int // for each of the block's columns, what target.Find gave
	parsers     []target.CellParser
	first       map[int]int // for each of those results, the first of the block's columns that gave it
	fields      int         // the leaves of its nested columns
	line        int64       // the line of position counted
	counted     int
	doubts      []doubt // that no cell has given cause for yet
	findings

	records   *target.Records // nil unless bad records are set aside
	mayEvolve bool            // so none is yet
}

// spareNames is how many unknown names rejected records may add to a block, each of which slows it, before a new one begins.
const spareNames = 64

// convert converts a chunk from some position on. With mayEvolve it stops at a bad record even if those are set aside.
func (f *file) convert(c *chunk, from int, p *assumptions, mayEvolve bool) conversion {
	v := converter{file: f, assumptions: p, builder: target.NewBuilder(p.target), first: map[int]int{}, line: c.Line, doubts: f.doubtsIn(c)}
	b := getCellBlock(c)
	defer cellBlocks.Put(b)
	if f.rejects {
		v.records, v.mayEvolve = f.newRecords(c), mayEvolve
	}
	if from > 0 && f.rejects {
		b.Room = 1
	}
	out := conversion{assumptions: p, next: from, ruledOut: make([]text.Conventions, len(p.ruledOut))}
	for more := true; more; more = out.bad == nil && out.next < len(c.Text) && v.builder.Rows()*(len(b.Columns)+v.fields) < maxCells {
		out.next, out.bad = f.fill(b, out.next)
		v.bind(b)
		if resume, bad := v.append(b); bad != nil {
			out.next, out.bad = resume, bad
		}
		v.findDoubtful(b)
		if out.bad == nil || !f.rejects {
			continue
		}
		if next, ok := v.reject(b, out.next, out.bad); ok {
			out.next, out.bad = next, nil
			if f.JSON && len(b.Names) > len(p.target.Columns)+spareNames {
				break
			}
		}
	}
	out.findings = v.findings
	copy(out.ruledOut, p.ruledOut)
	for i, column := range v.columns {
		if column >= 0 {
			out.ruledOut[column] |= v.parsers[i].RuledOut
		}
	}
	if v.builder.Rows() > 0 || f.rejects && len(v.records.Rejects) > 0 {
		out.batch = v.builder.Finish(f.stream.File.Name)
		out.batch.Records = v.records
	}
	return out
}

// bind finds the table's columns for those that are new in b.
func (v *converter) bind(b *cellBlock) {
	for i := len(v.columns); i < len(b.Names); i++ {
		column := v.assumptions.target.Find(b.Names[i])
		if column == target.Unknown && v.assumptions.target.IgnoreUnknown {
			column, v.leftOut = target.Ignored, append(v.leftOut, b.Names[i])
		}
		if _, ok := v.first[column]; !ok {
			v.first[column] = i
		}
		if t := v.assumptions.target.TypeOf(b.Names[i]); t.IsNested() {
			v.fields += t.Leaves()
		}
		parser := v.parser(v.assumptions, column)
		parser.LeaveOut = v.assumptions.target.LeaveOut(b.Names[i], func(path string) { v.leftOut = append(v.leftOut, path) })
		v.columns, v.parsers = append(v.columns, column), append(v.parsers, parser)
	}
}

func (f *file) parser(p *assumptions, column int) (parser target.CellParser) {
	parser.Options, parser.Nulls = f.Text, f.Nulls
	parser.RawBinary, parser.Recoded = f.Escapes && !f.JSON, f.stream.Recoded()
	if column >= 0 {
		parser.Exact, parser.RuledOut = p.target.Columns[column].Exact, p.ruledOut[column]
	}
	return parser
}

// append adds b's records to the batch, up to the first bad one. It then also returns where to resume to read that record again.
func (v *converter) append(b *cellBlock) (resume int, bad *badInput) {
	// Bad input cuts the block short, so that a later column can only replace it with bad input in an earlier row.
	stop := func(row, i int, err error) {
		name := ""
		if column := v.columns[i]; column >= 0 {
			name = v.assumptions.target.Columns[column].Name
		} else if column == target.Op {
			name = cmp.Or(v.assumptions.target.OpColumn, change.OpField)
		}
		resume, bad = int(b.Records[row].Resume), &badInput{At: int(b.Records[row].Start), Column: name, Err: err}
		if v.JSON {
			bad.At = max(bad.At, int(b.Columns[i][row].Start)) // the object may span lines
		}
		b.Records = b.Records[:row]
	}
	for i := len(v.columns) - 1; i >= 0; i-- {
		if row, err := v.check(b, i); err != nil {
			stop(row, i, err)
		}
	}
	if row := v.lacksOp(b); row >= 0 {
		resume, bad = int(b.Records[row].Resume), &badInput{At: int(b.Records[row].Start), Err: v.assumptions.target.NoOp()}
		b.Records = b.Records[:row]
	}
	for i, column := range v.columns {
		if column == target.Unknown || column == target.Ignored || v.first[column] != i || len(b.Records) == 0 {
			continue
		}
		dst, cells := v.builder.Column(column), b.cells(i)
		if row, err := v.parsers[i].AppendColumn(dst, b.Chunk.Text, cells); err != nil {
			stop(row, i, target.WithValueAdvice(err, b.Chunk.Text[cells[row].Start:cells[row].End], dst.Type))
		} else if v.builder.Rows() == 0 {
			reserve(dst, b)
		}
		for row := 0; v.JSON && dst.HasNulls() && row < len(cells); row++ {
			at := v.builder.Rows() + row
			if cells[row].Kind == target.Missing {
				v.builder.Omit(column, at, at+1)
			}
		}
	}
	v.endRows(b)
	return resume, bad
}

// lacksOp returns the first of b's records that lacks the op column, or -1.
func (v *converter) lacksOp(b *cellBlock) int {
	t := v.assumptions.target
	if t.OpColumn == "" || len(b.Records) == 0 {
		return -1
	}
	i, ok := v.first[t.Find(t.OpColumn)]
	if !ok {
		return 0
	}
	return slices.IndexFunc(b.cells(i), func(c target.Cell) bool { return c.Kind == target.Missing })
}

var errTwoSpellings = errors.New("the object has this field twice, in different spellings")

// check finds the first cell in column i of b that has no place in the table. If that column is a second spelling of a
// name, it moves its cells to the first spelling.
func (v *converter) check(b *cellBlock, i int) (row int, err error) {
	column, name := v.columns[i], b.Names[i]
	if column >= 0 && v.assumptions.target.Columns[column].Untyped { // a value needs the column to evolve first
		if row := slices.IndexFunc(b.cells(i), func(c target.Cell) bool { return !v.parsers[i].IsNullString(b.Chunk.Text, c) }); row >= 0 {
			return row, errors.New("the file has changed since its columns were inferred")
		}
	}
	if column == target.Ignored || column != target.Unknown && v.first[column] == i {
		return 0, nil
	}
	for row, c := range b.cells(i) {
		switch first := &b.Columns[v.first[column]][row]; {
		case c.Kind == target.Missing:
		case column == target.Unknown && !v.csv.unnamed[name]:
			return row, v.assumptions.target.NoColumn(name)
		case column == target.Unknown:
			if value := bytes.TrimSpace(b.Chunk.Text[c.Start:c.End]); len(value) > 0 {
				return row, fault.Invalidf("cell %d holds %s, but the header has no name for it", i+1, text.Quote(value))
			}
		case first.Kind != target.Missing:
			return row, errTwoSpellings
		default:
			*first = c
		}
	}
	return 0, nil
}

// reserve makes room in v for the rest of the chunk, judging by its first block.
func reserve(v *column.Vector, b *cellBlock) {
	if len(b.Records) == blockRows {
		first, last := int(b.Records[0].Start), int(b.Records[blockRows-1].Start)
		cellBlocks := min((len(b.Chunk.Text)-last)/(last-first)+1, maxCells/blockRows/len(b.Columns))
		v.Reserve(cellBlocks*blockRows, min(cellBlocks*len(v.Data)*17/16, len(b.Chunk.Text)))
	}
}

// endRows ends a row of the batch for each of b's records.
func (v *converter) endRows(b *cellBlock) {
	n, src := len(b.Records), b.Chunk.Text
	if n == 0 {
		return
	}
	lineEach := countLines(src[b.Records[0].Start:b.Records[n-1].Start]) == int64(n-1)
	for row, r := range b.Records {
		if row > 0 && lineEach {
			v.line++
		} else {
			v.line += countLines(src[v.counted:r.Start])
		}
		v.counted = int(r.Start)
		v.builder.EndRow(v.line)
		if v.records != nil {
			v.records.Of = append(v.records.Of, r.Resume)
		}
	}
}
